package rest

import (
	"bytes"
	"encoding/json"
	"fmt"

	"k8s.io/apiserver/pkg/warning"
)

// portOrder is the directive in which kubectl and Helm list all of a manifest's ports, each by its number.
const portOrder = "$setElementOrder/ports"

// warnOfSharedPorts warns of a strategic merge patch for a manifest that has one port twice, as for TCP and UDP.
// Such a patch tells ports by their number alone, so its result may lack one, and then shows no sign of that.
func (x *exchange) warnOfSharedPorts(patch []byte) {
	var changes any
	if !bytes.Contains(patch, []byte(portOrder)) || json.Unmarshal(patch, &changes) != nil {
		return
	}
	if port, found := repeatedPort(changes); found {
		warning.AddWarning(x.call, "", fmt.Sprintf("the patch has port %.0f twice, as for both TCP and UDP, and a strategic merge can't tell the two apart, "+
			"so one may have been lost: check the ports, and use server-side apply", port))
	}
}

func repeatedPort(value any) (port float64, found bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if port, found = repeatedPort(item); found {
				return port, true
			}
		}
	case map[string]any:
		order, _ := value[portOrder].([]any)
		if port, found = repeatedKey(order); found {
			return port, true
		}
		for _, member := range value {
			if port, found = repeatedPort(member); found {
				return port, true
			}
		}
	}
	return 0, false
}

// repeatedKey looks through entries such as {"port": 53} or {"containerPort": 53}.
func repeatedKey(order []any) (port float64, found bool) {
	seen := map[float64]bool{}
	for _, entry := range order {
		keys, _ := entry.(map[string]any)
		for _, key := range keys {
			if port, isNumber := key.(float64); isNumber && seen[port] {
				return port, true
			} else if isNumber {
				seen[port] = true
			}
		}
	}
	return 0, false
}
