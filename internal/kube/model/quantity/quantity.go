// Package quantity refuses resource quantities that would take minutes to parse, compare or print, such as 1e-999999999.
//   - The library has no bound and parses as it decodes, so a document is checked before that.
//   - Only fields that are quantities are looked at. The same text is welcome anywhere else.
package quantity

import (
	"bytes"
	"fmt"
	"strconv"
)

// maxDigits bounds a quantity with its exponent written out. An int64 has 19.
const maxDigits = 1024

// ErrTooLong refuses a quantity for its size.
var ErrTooLong = fmt.Errorf("a quantity may have at most %d digits, with its exponent written out", maxDigits)

// Check refuses text that is too long a quantity. It leaves other flaws to the parser.
func Check(text []byte) error {
	digits := int64(len(text))
	if e := bytes.IndexAny(text, "eE"); e >= 0 && digits <= maxDigits {
		// Text that is no number gives 0, and too large a number the largest.
		exponent, _ := strconv.ParseInt(string(bytes.TrimSpace(text[e+1:])), 10, 32)
		digits = int64(e) + max(exponent, -exponent)
	}
	if digits > maxDigits {
		return ErrTooLong
	}
	return nil
}
