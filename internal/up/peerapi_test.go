package up

import (
	"strings"
	"testing"
)

func TestNoMachineJoinsBeforeTheRevisionIsRaised(t *testing.T) {
	if _, err := (&plane{}).addMachine(t.Context(), "127.0.0.1:2380"); err == nil || !strings.Contains(err.Error(), "starting") {
		t.Errorf("got %v", err)
	}
}
