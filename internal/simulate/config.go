package simulate

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/simulate/nodes"
)

// Flag is the name of the flag that asks for a simulation.
const Flag = "simulate"

const defaultNodes = 3

// Config says what is simulated. The zero value is nothing.
type Config struct {
	Scope Scope
	Nodes NodeCount
}

// AddTo adds the flags that fill in the configuration.
func (cfg *Config) AddTo(flags *pflag.FlagSet) {
	flags.VarPF(&cfg.Scope, Flag, "", "for tests: simulate Nodes and workloads, so that Pods become Ready though nothing runs;\n"+
		"--simulate=kubelets leaves scheduling and controllers to you").NoOptDefVal = Everything.String()
	flags.Var(&cfg.Nodes, "simulated-nodes", "how many Nodes --simulate makes")
}

// A Scope is how much is simulated, and the value of a flag.
type Scope int

// The scopes.
const (
	Off Scope = iota
	// Kubelets are the Nodes and what happens to a Pod on one.
	Kubelets
	Everything
)

func (s Scope) String() string { return [...]string{"false", "kubelets", "true"}[s] }

// Set takes what String gives, and the other spellings of a boolean.
func (s *Scope) Set(text string) error {
	switch on, err := strconv.ParseBool(text); {
	case text == Kubelets.String():
		*s = Kubelets
	case err != nil:
		return fmt.Errorf("%q is not true, false or kubelets", text)
	case on:
		*s = Everything
	default:
		*s = Off
	}
	return nil
}

// Type makes help show the flag as a switch.
func (Scope) Type() string { return "bool" }

// A NodeCount is the value of a flag. Zero stands for the default.
type NodeCount int

func (n NodeCount) count() int { return cmp.Or(int(n), defaultNodes) }

func (n NodeCount) String() string { return strconv.Itoa(n.count()) }

// Set takes a number that the addresses have room for.
func (n *NodeCount) Set(text string) error {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > nodes.Max {
		return fmt.Errorf("give a number from 1 to %d", nodes.Max)
	}
	*n = NodeCount(count)
	return nil
}

// Type names the flag's value in help.
func (NodeCount) Type() string { return "count" }
