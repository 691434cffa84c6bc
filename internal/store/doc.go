// Package store is one member of Keelson's replicated store. Its methods take
// and return etcd's messages, and refuse with rpctypes' ErrGRPC errors.
//
//   - A write is acknowledged only after a quorum has synced it and this member has applied it.
//   - A member takes the same path alone as among five.
//   - Raft is stepped under one mutex, which is never held across a sync. One
//     goroutine appends and syncs, another applies, and neither holds up heartbeats or reads.
//   - No linearizable read is served until an entry of the current term has been applied.
//   - The log is cut only below what the state has flushed.
//   - Keys and values in responses and events may be shared, and must not be modified.
package store
