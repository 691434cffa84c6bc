package trace

import "encoding/json"

// Trailer is the gRPC trailer in which a store tells its steps to a caller in another process.
const Trailer = "keelson-steps"

// Encode gives the steps so far as the value of Trailer.
func (t *Trace) Encode() string {
	text, _ := json.Marshal(t.Steps()) // Strings and numbers always encode.
	return string(text)
}

// Decode reads the values of Trailer, of which etcd and a quick call give none.
func Decode(values []string) (steps []Step) {
	if len(values) == 0 || json.Unmarshal([]byte(values[0]), &steps) != nil {
		return nil
	}
	return steps
}
