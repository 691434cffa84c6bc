package main

import (
	"encoding/json"
	"slices"
	"strings"
)

// betaResources are those that Keelson can serve besides the stable ones, since a stable version has the same shape.
var betaResources = []string{
	"admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies",
	"admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicybindings",
	"certificates.k8s.io/v1beta1/clustertrustbundles",
	"resource.k8s.io/v1beta2/devicetaintrules",
	"storagemigration.k8s.io/v1beta1/storageversionmigrations",
}

// A resource is one that Keelson serves, or can be told to.
type resource struct{ group, version, plural, kind string }

func (r resource) String() string { return strings.TrimPrefix(r.group+"/"+r.version+"/"+r.plural, "/") }

func (r release) resources() (served []resource, err error) {
	var core struct{ Resources []struct{ Name, Kind string } }
	var groups struct {
		Items []struct {
			Metadata struct{ Name string }
			Versions []struct {
				Version   string
				Resources []struct {
					Resource     string
					ResponseKind struct{ Kind string }
				}
			}
		}
	}
	if err := r.readJSON("kubernetes/api/discovery/api__v1.json", &core); err != nil {
		return nil, err
	}
	if err := r.readJSON("kubernetes/api/discovery/aggregated_v2.json", &groups); err != nil {
		return nil, err
	}
	for _, each := range core.Resources {
		if !strings.Contains(each.Name, "/") {
			served = append(served, resource{"", "v1", each.Name, each.Kind})
		}
	}
	for _, group := range groups.Items {
		for _, version := range group.Versions {
			for _, each := range version.Resources {
				found := resource{group.Metadata.Name, version.Version, each.Resource, each.ResponseKind.Kind}
				if stable(found.version) || slices.Contains(betaResources, found.String()) {
					served = append(served, found)
				}
			}
		}
	}
	return served, nil
}

func stable(version string) bool {
	return !strings.Contains(version, "alpha") && !strings.Contains(version, "beta")
}

func (r release) readJSON(path string, into any) error {
	text, err := r.read(path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), into)
}

// resourceNames has the names of the resources as its keys.
func (r release) resourceNames() (map[string]string, error) {
	served, err := r.resources()
	names := map[string]string{}
	for _, each := range served {
		names[each.String()] = ""
	}
	return names, err
}
