// Package store is one member of Keelson's replicated store. Its methods take
// and return etcd's messages, and refuse with rpctypes' ErrGRPC errors.
//
// Member checks and admits requests, and ties together the parts that do the work: datadir has
// the files, replica drives Raft, machine says what each command does, and lease keeps time for leases.
//
//   - A write is acknowledged only after a quorum has synced it and this member has applied it.
//   - No linearizable read is served until an entry of the current term has been applied.
//   - A member whose disk fails a read or a sync stops, and so does one that finds an invariant broken.
//   - Keys and values in responses and events may be shared, and must not be modified.
package store
