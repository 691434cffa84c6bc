// Package manual runs the commands that the pages show, as a new user would: in order, in an empty directory.
//   - Each page gets a network and processes of its own, so it can use the default ports, and leaves nothing running.
package manual
