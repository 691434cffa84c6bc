// Package lease decides when leases run out. Which leases exist is in the log; their deadlines are only in memory.
//
//   - No lease ends before its TTL has passed since its last acknowledged grant or renewal.
//   - Time without a quorum or a leader doesn't count against a lease.
//   - A renewal costs no disk anything, and renewals share their round trips.
//   - A renewal says that a lease is gone only once this member has applied the deletion of its keys.
//
// Deadlines are replicated much as Raft replicates entries, but without the disk. The leader acknowledges a renewal
// when a quorum has it in memory (share.go). A new leader gathers the deadlines of a quorum before it renews or
// revokes anything (handover.go). Two quorums overlap, so it finds every renewal. Three things could break that
// overlap, and each has its answer:
//
//   - A member that restarts forgets. Its table is "uninformed", and doesn't count until it has learned the leader's.
//     If no quorum of informed members answers, every lease gets its full TTL, which is never too little.
//   - An old leader may go on renewing while the new one gathers. A member that has answered the new leader
//     refuses the old one's renewals, so the old one gets no quorum.
//   - Quorums overlap across one change of membership, but not across two. So before each change, the leader shares
//     all its deadlines again with a quorum of the members of that moment.
package lease
