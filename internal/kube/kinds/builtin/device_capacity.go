package builtin

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/model/podspec"
)

// checkCapacities checks what a device has, and the portions in which claims may take it.
func checkCapacities(e *kind.Errors, list *field.Path, device *resourcev1.Device) {
	for name, capacity := range device.Capacity {
		item := list.Key(shortKey(name))
		checkAttributeName(e, level.Since(36, list, item), string(name))
		switch at, policy := item.Child("requestPolicy"), capacity.RequestPolicy; {
		case policy == nil:
		case !ptr.Deref(device.AllowMultipleAllocations, false):
			e.Forbidden(at, "allowMultipleAllocations must be true")
		case len(policy.ValidValues) > 0 && policy.ValidRange != nil:
			e.Forbidden(at, `exactly one policy can be specified, cannot specify "validValues" and "validRange" at the same time`)
		case len(policy.ValidValues) > 0 && policy.Default == nil:
			e.Required(at.Child("default"), "required when validValues is defined")
		case len(policy.ValidValues) > 0:
			checkPortionValues(e, at.Child("validValues"), policy.ValidValues, *policy.Default, capacity.Value)
		case policy.ValidRange != nil && policy.Default == nil:
			e.Required(at.Child("default"), "required when validRange is defined")
		case policy.ValidRange != nil:
			checkPortionRange(e, at.Child("validRange"), policy.ValidRange, *policy.Default, capacity.Value)
		}
	}
}

func checkPortionValues(e *kind.Errors, list *field.Path, values []resource.Quantity, usual, whole resource.Quantity) {
	const maxValues = 10
	for i := 1; i < len(values); i++ {
		if values[i-1].Cmp(values[i]) > 0 {
			e.Invalid(list.Index(i), values[i].String(), "values must be sorted in ascending order")
		}
	}
	seen, hasUsual := sets.New[string](), false
	checkEach(e, list, values, maxValues, func(at *field.Path, q resource.Quantity) {
		if q.Cmp(whole) > 0 {
			e.Invalid(at, q.String(), "option is larger than capacity value: "+whole.String())
		}
		hasUsual = hasUsual || q.Cmp(usual) == 0
		if level.Enabled("DRAFractionalCapacityRange") {
			checkUnique(e, at, q.AsDec().String(), seen)
		} else {
			checkUnique(e, at, strconv.FormatInt(q.Value(), 10), seen)
		}
	})
	if !hasUsual {
		e.Invalid(list, usual.String(), "default value is not valid according to the requestPolicy")
	}
}

func checkPortionRange(e *kind.Errors, at *field.Path, r *resourcev1.CapacityRequestPolicyRange, usual, whole resource.Quantity) {
	if r.Min == nil {
		e.Required(at.Child("min"), "required when validRange is defined")
		return
	}
	refuse := func(broken bool, name string, value resource.Quantity, detail string, bound resource.Quantity) {
		if broken {
			e.Invalid(at.Child(name), value.String(), detail+": "+bound.String())
		}
	}
	refuse(r.Min.Cmp(whole) > 0, "min", *r.Min, "min is larger than capacity value", whole)
	refuse(usual.Cmp(*r.Min) < 0, level.Since(37, "default", "min"), usual, "default is less than min", *r.Min)
	if r.Max != nil {
		refuse(r.Min.Cmp(*r.Max) > 0, "max", *r.Min, "min is larger than max", *r.Max)
		refuse(r.Max.Cmp(whole) > 0, "max", *r.Max, "max is larger than capacity value", whole)
		refuse(usual.Cmp(*r.Max) > 0, level.Since(37, "default", "max"), usual, "default is more than max", *r.Max)
	}
	bounds := rangeBounds{{"default", &usual}, {"min", r.Min}, {"max", r.Max}, {"step", r.Step}}
	bounds = slices.DeleteFunc(bounds, func(b rangeBound) bool { return b.Quantity == nil })
	unit, countable := bounds.unit(e, at)
	if r.Step == nil || !countable {
		return
	}
	if r.Step.Sign() == 0 || r.Step.Sign() < 0 && level.AtLeast(37) {
		e.Invalid(at.Child("step"), r.Step.String(), "must be greater than zero")
		return
	}
	first := r.Min.DeepCopy()
	first.Add(*r.Step)
	refuse(first.Cmp(whole) > 0, "step", *r.Step, "one step "+first.String()+" is larger than capacity value", whole)
	if unit == 0 && level.AtLeast(37) && !bounds.fitIntegers(e, at) {
		return
	}
	for _, q := range []*resource.Quantity{&usual, r.Max} {
		if step := r.Step.ScaledValue(unit); q != nil && (step == 0 || (q.ScaledValue(unit)-r.Min.ScaledValue(unit))%step != 0) {
			e.Invalid(at.Child("step"), q.String(), fmt.Sprintf("value is not a multiple of a given step (%s) from (%s)", r.Step, r.Min))
		}
	}
}

// A rangeBound is one of the quantities that describe a range of portions, with its field's name.
type rangeBound struct {
	name string
	*resource.Quantity
}

type rangeBounds []rangeBound

// unit returns the scale in which steps are counted: thousandths if any bound is a fraction. It reports the bounds that have no such count.
func (bounds rangeBounds) unit(e *kind.Errors, at *field.Path) (unit resource.Scale, countable bool) {
	isFraction := func(b rangeBound) bool { q := b.DeepCopy(); return !q.RoundUp(0) }
	if !level.Enabled("DRAFractionalCapacityRange") || !slices.ContainsFunc(bounds, isFraction) {
		return 0, true
	}
	before := len(e.List)
	for _, b := range bounds {
		if resource.NewMilliQuantity(b.MilliValue(), b.Format).Cmp(*b.Quantity) != 0 {
			e.Invalid(at.Child(b.name), b.String(), "value cannot be represented as a milli value")
		}
	}
	return resource.Milli, len(e.List) == before
}

func (bounds rangeBounds) fitIntegers(e *kind.Errors, at *field.Path) bool {
	before := len(e.List)
	for _, b := range bounds {
		podspec.NonNegativeQuantity(e, at.Child(b.name), *b.Quantity)
		if b.CmpInt64(math.MaxInt64) > 0 {
			e.Invalid(at.Child(b.name), b.String(), fmt.Sprint("must not be larger than ", int64(math.MaxInt64)))
		}
	}
	return len(e.List) == before
}
