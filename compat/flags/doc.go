// Package flags holds each row of the manual's two pages of flags against Keelson and against the references.
//
// The references' verdicts on single flags are recorded in testdata. To add a case, write its line with a ? for each verdict, and run
//
//	go test -C compat ./flags -run EachFlag -rewrite
package flags
