package server_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/kube/server"
)

func TestConversionGoesToAnEndpointAndIsBounded(t *testing.T) {
	c := startCluster(t, func(_ *cluster, cfg *server.Config) { cfg.RouteToEndpoints = true })
	c.mock("198.51.100.1:8443", "convert.default.svc", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for endless := strings.Repeat(" ", 1<<16); ; {
			if _, err := io.WriteString(w, endless); err != nil {
				return
			}
		}
	}))
	c.want(`POST `+core+`services {"metadata":{"name":"convert"},"spec":{"ports":[{"port":443}]}}`, `^201 `)
	c.want(`POST /apis/discovery.k8s.io/v1/namespaces/default/endpointslices {"metadata":{"name":"convert","labels":{"kubernetes.io/service-name":"convert"}},
		"addressType":"IPv4","ports":[{"port":8443}],"endpoints":[{"addresses":["198.51.100.1"]}]}`, `^201 `)
	const served = `"served":true,"schema":{"openAPIV3Schema":{"type":"object"}}`
	c.want(`POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions {"metadata":{"name":"pecans.nuts.example"},
		"spec":{"group":"nuts.example","scope":"Cluster","names":{"plural":"pecans","kind":"Pecan"},
		"versions":[{"name":"v1","storage":true,`+served+`},{"name":"v2",`+served+`}],
		"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"namespace":"default","name":"convert"},
		"caBundle":"`+base64.StdEncoding.EncodeToString(c.authority.CertPEM())+`"}}}}}`, `^201 `)
	c.want(`POST /apis/nuts.example/v1/pecans {"apiVersion":"nuts.example/v1","kind":"Pecan","metadata":{"name":"a"}}`, `^201 `)
	c.want("GET /apis/nuts.example/v2/pecans/a", `^500 .*larger than 16 MiB`)
}
