package kind

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Errors collects what is wrong with an object. Values are `any` because a field of any type can be wrong.
type Errors struct {
	List field.ErrorList
	// Warnings are findings that reach the client but refuse nothing.
	Warnings []string
}

// Add takes the findings of a library's validator.
func (e *Errors) Add(errs ...*field.Error) { e.List = append(e.List, errs...) }

// Required reports a missing field.
func (e *Errors) Required(at *field.Path, detail string) { e.Add(field.Required(at, detail)) }

// Forbidden reports a field that may not be set here.
func (e *Errors) Forbidden(at *field.Path, detail string) { e.Add(field.Forbidden(at, detail)) }

// Duplicate reports a value that must be unique.
func (e *Errors) Duplicate(at *field.Path, value any) { e.Add(field.Duplicate(at, value)) }

// Invalid reports a wrong value once for each detail, so it takes a format check's result as it is.
func (e *Errors) Invalid(at *field.Path, value any, details ...string) {
	for _, detail := range details {
		e.Add(field.Invalid(at, value, detail))
	}
}

// NonNegative reports a value below zero.
func (e *Errors) NonNegative(at *field.Path, value int64) {
	e.Add(apivalidation.ValidateNonnegativeField(value, at)...)
}

// Immutable reports a value that an update changed.
func (e *Errors) Immutable(at *field.Path, value, old any) {
	e.Add(apivalidation.ValidateImmutableField(value, old, at)...)
}

// OneOf reports a value that is not among those allowed.
func OneOf[S ~string](e *Errors, at *field.Path, value S, allowed ...S) {
	if !slices.Contains(allowed, value) {
		e.Add(field.NotSupported(at, value, allowed))
	}
}
