package quantity

import (
	"regexp"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/api/resource"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// The libraries compile CRDs' rules, match conditions and the rest in environments that they make themselves, and take
// no options. All of those are made from one list, which shares this slice, so this reaches every program in the process.
func init() {
	options := environment.StrictCostOpt.ProgramOptions
	options[0] = both(options[0], cel.CustomDecoratorV2(boundCall))
}

// both is generic because the type that a ProgramOption works on has no exported name.
func both[P any](first, second func(P) (P, error)) func(P) (P, error) {
	return func(program P) (P, error) {
		program, err := first(program)
		if err != nil {
			return program, err
		}
		return second(program)
	}
}

// boundCall replaces the calls of CEL's two functions that parse a quantity.
func boundCall(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || call.Function() != "quantity" && call.Function() != "isQuantity" || len(call.Args()) != 1 {
		return step, nil
	}
	asks := call.Function() == "isQuantity"
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		if !ok {
			return types.NewErr("no such overload: %s(%s)", call.Function(), args[0].Type().TypeName())
		}
		// Too long a quantity is an error for isQuantity too. False would let it past a rule that skips what isn't one.
		if err := Check([]byte(text)); err != nil && syntax().MatchString(string(text)) {
			return types.WrapErr(err)
		}
		parsed, err := resource.ParseQuantity(string(text))
		switch {
		case asks:
			return types.Bool(err == nil)
		case err != nil:
			return types.WrapErr(err)
		}
		return apiservercel.Quantity{Quantity: &parsed}
	}), nil
}

// syntax matches all that the parser would do arithmetic on. Other text it refuses at once.
var syntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[+-]?[0-9]*\.?[0-9]*([eE][+-]?[0-9]+|[numkKMGTPE]i?)?$`)
})
