// Package differ sends the same requests to Keelson and to kube-apiserver, and compares the answers.
//   - A sample is a valid manifest. It is created, read, written through each subresource and deleted for real,
//     and at each step every leaf of it is mutated in a dry run.
//   - The samples in testdata set every field of every kind between them. The platform data set adds real ones.
//   - kube-apiserver's answers are kept in the user's cache folder, and it is started only for those that are missing.
//   - The oldest and the newest level are compared live. For those between, testdata/digests has digests of the answers.
//   - A difference fails the test unless docs/compatibility.md lists it.
package differ
