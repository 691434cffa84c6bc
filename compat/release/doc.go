// Package release builds this machine's release packages, and runs the program in each outside the checkout.
// Its test has the tag slow, and needs tar and dpkg-deb.
package release
