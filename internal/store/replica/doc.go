// Package replica drives Raft for one member: it turns proposals into a durable log, and the log into the state.
//
// Raft itself does no I/O. It is stepped under one mutex, and what it asks for goes to two goroutines:
//
//	proposals, reads,   ┌──────┐  entries, votes  ┌──────────┐
//	ticks, messages ──► │ node │ ───────────────► │ appender │  writes and syncs the log
//	                    │      │ ◄─ "durable" ─── └──────────┘
//	messages ◄───────── │      │  committed       ┌──────────┐
//	                    │      │ ───────────────► │ applier  │  changes the state, answers the proposer
//	                    └──────┘ ◄─ "applied" ─── └──────────┘
//
// The mutex is never held across a sync, so a slow disk holds up writes but not heartbeats. The price is that
// Raft's memory is ahead of the disk, and a power cut takes the difference. So whatever promises something to another
// member waits in the appender's queue behind the write that backs it: an acknowledgement of entries, a vote,
// and a request for votes. A leader's entries may leave before its own sync, since it counts itself only after that.
//
// The appender and the applier wait for each other in two places. The appender waits while the applier adopts a
// snapshot (see staged), and the applier waits for a sync before it changes the membership. appender.syncCommit
// explains why the two can't deadlock.
//
// These always hold, and a member that finds one broken stops:
//
//   - A member leads, votes and acknowledges only in a term that is on its disk.
//   - On disk, the term never falls, a vote never changes within its term, and no committed entry is replaced.
//   - Entries are applied once each and in order, and revisions follow each other without a gap.
//   - A snapshot never takes the state back.
//   - A leader never confirms a read at less than the reader had already applied.
package replica
