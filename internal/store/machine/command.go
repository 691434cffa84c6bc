package machine

import (
	"encoding/binary"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/store/auth"
)

// Version is the newest level of commands and records that this build knows.
// The cluster's version is the lowest of its members'; nothing of a later level may be proposed.
const Version = 1

// Kind says what a command does. The numbers are stored in the log: never reuse one.
type Kind byte

// The kinds of command.
const (
	Put           Kind = 1
	DeleteRange   Kind = 2
	Txn           Kind = 3
	Compact       Kind = 4
	LeaseGrant    Kind = 5
	LeaseRevoke   Kind = 6
	LeaseExpire   Kind = 7 // A revocation by the store itself.
	Alarm         Kind = 8
	QuotaReached  Kind = 9 // A NOSPACE alarm that the store will clear by itself.
	MemberAdd     Kind = 10
	MemberRemove  Kind = 11
	MemberUpdate  Kind = 12
	MemberPromote Kind = 13
	MemberPublish Kind = 14 // A member's name, client URLs and Command.Version.
	MemberAlone   Kind = 15 // Makes one member the only one.

	AuthEnable           Kind = 16
	AuthDisable          Kind = 17
	UserAdd              Kind = 18
	UserDelete           Kind = 19
	UserChangePassword   Kind = 20
	UserGrantRole        Kind = 21
	UserRevokeRole       Kind = 22
	RoleAdd              Kind = 23
	RoleDelete           Kind = 24
	RoleGrantPermission  Kind = 25
	RoleRevokePermission Kind = 26
	LogIn                Kind = 27 // The digest of a new simple token.

	// RaiseRevision skips ahead to a revision, and compacts all before it. Only a lone member proposes it, so it needs no Version of its own.
	RaiseRevision Kind = 28
)

// operation is a kind's request type and what applying it does.
type operation struct {
	request func() proto.Message
	apply   func(*Batch, Command) (proto.Message, error)
}

func op[R any, P interface {
	*R
	proto.Message
}, A proto.Message](apply func(*Batch, P) (A, error)) operation {
	return operation{
		request: func() proto.Message { return P(new(R)) },
		apply:   func(b *Batch, c Command) (proto.Message, error) { return apply(b, c.Request.(P)) },
	}
}

var operations = map[Kind]operation{
	Put:           op((*Batch).put),
	DeleteRange:   op((*Batch).deleteRange),
	Txn:           op((*Batch).txn),
	Compact:       op((*Batch).compact),
	RaiseRevision: op((*Batch).raiseRevision),
	LeaseGrant:    op((*Batch).leaseGrant),
	LeaseRevoke:   op((*Batch).leaseRevoke),
	LeaseExpire:   op((*Batch).leaseExpire),
	Alarm:         op((*Batch).alarm),
	QuotaReached:  op((*Batch).quotaReached),
	MemberAdd:     op((*Batch).memberAdd),
	MemberRemove:  op((*Batch).memberRemove),
	MemberUpdate:  op((*Batch).memberUpdate),
	MemberPromote: op((*Batch).memberPromote),
	MemberPublish: op((*Batch).memberPublish),
	MemberAlone:   op((*Batch).memberAlone),

	AuthEnable:           authOp((*auth.Edit).Enable),
	AuthDisable:          authOp((*auth.Edit).Disable),
	UserAdd:              authOp((*auth.Edit).AddUser),
	UserDelete:           authOp((*auth.Edit).DeleteUser),
	UserChangePassword:   authOp((*auth.Edit).ChangePassword),
	UserGrantRole:        authOp((*auth.Edit).GrantRole),
	UserRevokeRole:       authOp((*auth.Edit).RevokeRole),
	RoleAdd:              authOp((*auth.Edit).AddRole),
	RoleDelete:           authOp((*auth.Edit).DeleteRole),
	RoleGrantPermission:  authOp((*auth.Edit).GrantPermission),
	RoleRevokePermission: authOp((*auth.Edit).RevokePermission),
	LogIn:                op((*Batch).logIn),
}

// Command is the content of one log entry.
type Command struct {
	Kind     Kind
	Version  byte   // Of the member that proposed it.
	Proposer uint64 // With Sequence, finds the request that waits for the result.
	Sequence uint64
	// Term is the only Raft term in which the command counts. So once a later
	// term has begun without it, it can be proposed again and won't apply twice.
	Term Term
	// AsOf is, for LeaseExpire, the applied index at which the lease was seen to have run out.
	AsOf    LogIndex
	Caller  auth.Caller
	Request proto.Message
}

const commandHeaderLen = 2 + 5*8

// Encode returns the command as it is stored in the log.
func (c Command) Encode() ([]byte, error) {
	b := make([]byte, 0, commandHeaderLen+binary.MaxVarintLen32+len(c.Caller.User)+proto.Size(c.Request))
	b = append(b, Version, byte(c.Kind))
	for _, n := range [...]uint64{c.Proposer, c.Sequence, uint64(c.Term), uint64(c.AsOf), c.Caller.Revision} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	caller := uint64(len(c.Caller.User)) << 1 // The lowest bit marks a client.
	if c.Caller.Client {
		caller |= 1
	}
	b = append(binary.AppendUvarint(b, caller), c.Caller.User...)
	return proto.MarshalOptions{}.MarshalAppend(b, c.Request)
}

var errMalformed = errors.New("malformed command")

// SenderOf returns the Proposer and the Sequence of an encoded command, or zeros if it is too short to be one.
func SenderOf(b []byte) (proposer, sequence uint64) {
	if len(b) < commandHeaderLen {
		return 0, 0
	}
	return binary.BigEndian.Uint64(b[2:]), binary.BigEndian.Uint64(b[10:])
}

// Decode reverses Encode. The result shares no memory with b.
func Decode(b []byte) (Command, error) {
	if len(b) < commandHeaderLen {
		return Command{}, errMalformed
	}
	c := Command{Version: b[0], Kind: Kind(b[1])}
	for i, field := range [...]*uint64{&c.Proposer, &c.Sequence, (*uint64)(&c.Term), (*uint64)(&c.AsOf), &c.Caller.Revision} {
		*field = binary.BigEndian.Uint64(b[2+8*i:])
	}
	b = b[commandHeaderLen:]
	caller, width := binary.Uvarint(b)
	userLen := caller >> 1
	if width <= 0 || userLen > uint64(len(b)-width) {
		return Command{}, errMalformed
	}
	b = b[width:]
	c.Caller.Client, c.Caller.User = caller&1 == 1, string(b[:userLen])
	o, known := operations[c.Kind]
	if !known {
		return Command{}, fmt.Errorf("command of unknown kind %d from a member of version %d: upgrade this member", c.Kind, c.Version)
	}
	c.Request = o.request()
	return c, proto.Unmarshal(b[userLen:], c.Request)
}

// Growth returns at most how many logical bytes a request can add to the store.
func Growth(request proto.Message) int64 {
	const overhead = 64
	switch r := request.(type) {
	case *pb.PutRequest:
		if r != nil {
			return int64(len(r.Key) + len(r.Value) + overhead)
		}
	case *pb.LeaseGrantRequest:
		return overhead
	case *pb.TxnRequest:
		if r != nil {
			return max(branchGrowth(r.Success), branchGrowth(r.Failure))
		}
	}
	return 0
}

// compactionKey is the key that kube-apiserver must put before it compacts.
// Were it refused at the quota, nothing would ever make room.
const (
	compactionKey      = "compact_rev_key"
	maxCompactionValue = 64
)

func branchGrowth(ops []*pb.RequestOp) (total int64) {
	for _, o := range ops {
		if put := o.GetRequestPut(); string(put.GetKey()) != compactionKey || len(put.GetValue()) > maxCompactionValue {
			total += Growth(put) + Growth(o.GetRequestTxn())
		}
	}
	return total
}
