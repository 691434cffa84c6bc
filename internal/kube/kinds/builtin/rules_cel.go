package builtin

import (
	"errors"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/keelson/keelson/internal/kube/model/kind"
)

const maxMatchConditions = 64

func baseEnvironment() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
}

// admissionCompiler is costly to make, and most clusters never need it.
var admissionCompiler = sync.OnceValue(func() admissioncel.Compiler { return admissioncel.NewCompiler(baseEnvironment()) })

// An expressionChecker compiles the CEL of webhooks and admission policies.
type expressionChecker struct {
	compiler func() admissioncel.Compiler
	// stored holds the expressions that the object had before. They may use what is too new for new ones.
	stored sets.Set[string]
}

func newExpressionChecker() expressionChecker {
	return expressionChecker{compiler: admissionCompiler, stored: sets.New[string]()}
}

func (c expressionChecker) trustConditions(conditions []admissionv1.MatchCondition) {
	for _, condition := range conditions {
		c.stored.Insert(condition.Expression)
	}
}

func (c expressionChecker) mode(expression string) environment.Type {
	if c.stored.Has(expression) {
		return environment.StoredExpressions
	}
	return environment.NewExpressions
}

func (c expressionChecker) check(e *kind.Errors, at *field.Path, expression admissioncel.ExpressionAccessor, variables admissioncel.OptionalVariableDeclarations) {
	text := expression.GetExpression()
	reportCEL(e, at, text, c.compiler().CompileCELExpression(expression, variables, c.mode(text)).Error)
}

func (c expressionChecker) checkConditions(e *kind.Errors, at *field.Path, conditions []admissionv1.MatchCondition, hasParams bool) {
	checkCount(e, at, len(conditions), maxMatchConditions)
	names := sets.New[string]()
	for i, condition := range conditions {
		at := at.Index(i)
		if text := strings.TrimSpace(condition.Expression); text == "" {
			e.Required(at.Child("expression"), "")
		} else {
			c.check(e, at.Child("expression"), &matchconditions.MatchCondition{Expression: text},
				admissioncel.OptionalVariableDeclarations{HasParams: hasParams, HasAuthorizer: true})
		}
		requireFormat(e, at.Child("name"), condition.Name, content.IsLabelKey)
		if condition.Name != "" {
			checkUnique(e, at.Child("name"), condition.Name, names)
		}
	}
}

// reportCEL turns a compiler's error, which may be nil, into a field's.
func reportCEL(e *kind.Errors, at *field.Path, expression string, err *cel.Error) {
	switch {
	case err == nil:
	case err.Type == cel.ErrorTypeRequired:
		e.Required(at, err.Detail)
	case err.Type == cel.ErrorTypeInvalid:
		e.Invalid(at, expression, err.Detail)
	default:
		e.Add(field.InternalError(at, errors.New(err.Detail)))
	}
}
