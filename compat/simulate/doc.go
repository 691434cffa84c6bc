// Package simulate compares simulated workloads with the stock controller manager and scheduler, and runs real clients on them.
package simulate
