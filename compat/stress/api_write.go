//go:build linux

package main

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const rbac = "/apis/rbac.authorization.k8s.io/v1"

func init() {
	scenarios["services"] = func() {
		p := up(false)
		ns, n := p.namespace("a", ""), or(size, 10000)
		first, last := p.growth("create a Service", n, or(workers, 16), func(i int) {
			p.post(ns+"/services", fmt.Sprintf(`{"metadata":{"name":"s%d"},"spec":{"selector":{"app":"a"},"ports":[{"port":80}]}}`, i))
		})
		figure("%.0f us a Service at first, %.0f at %d", first.us, last.us, n)
	}
	// Concurrent NodePort Services share one bitmap.
	scenarios["nodeports"] = func() {
		p := up(false)
		ns, n, c := p.namespace("a", ""), or(size, 1000), or(workers, 64)
		var took latencies
		made := p.step(fmt.Sprintf("create a NodePort Service, %d clients", c), n, func() {
			took = each(0, n, c, func(i int) {
				p.post(ns+"/services", fmt.Sprintf(`{"metadata":{"name":"s%d"},"spec":{"type":"NodePort","ports":[{"port":80}]}}`, i))
			})
		})
		note("%v", took)
		p.step("delete one", n, func() { each(0, n, c, func(i int) { p.want("DELETE", fmt.Sprintf("%s/services/s%d", ns, i), "") }) })
		figure("%.0f us a NodePort Service with %d clients", made.us, c)
	}
	scenarios["namespaces"] = func() {
		p := up(false)
		n := or(size, 10000)
		first, last := p.growth("create a namespace", n, 16, func(i int) { p.post("/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":"n%d"}}`, i)) })
		p.growth("create a RoleBinding", n, 16, func(i int) {
			p.post(fmt.Sprintf("%s/namespaces/n%d/rolebindings", rbac, i), fmt.Sprintf(`{"metadata":{"name":"b"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"u%d"}]}`, i))
		})
		p.growth("create a ClusterRoleBinding", n, 16, func(i int) {
			p.post(rbac+"/clusterrolebindings", fmt.Sprintf(`{"metadata":{"name":"b%d"},"roleRef":{"kind":"ClusterRole","name":"view"},"subjects":[{"kind":"User","name":"v%d"}]}`, i, i))
		})
		p.step("list as a bound user", 2000, func() {
			each(0, 2000, 16, func(i int) {
				p.want("GET", fmt.Sprintf("/api/v1/namespaces/n%d/secrets", i%n), "", fmt.Sprintf("Impersonate-User: u%d", i%n))
			})
		})
		if !*ref {
			p.step("delete a namespace, until all are gone", n, func() {
				each(0, n, 16, func(i int) { p.want("DELETE", fmt.Sprintf("/api/v1/namespaces/n%d", i), "") })
				until(2*time.Minute, func() bool { time.Sleep(400 * time.Millisecond); return p.count("/api/v1/namespaces") <= 4 })
			})
		}
		figure("%.0f us a namespace at first, %.0f at %d", first.us, last.us, n)
	}
	// ClusterRoles arrive at 20 a second, as from an installer, beside n others.
	scenarios["clusterroles"] = func() {
		p := up(true)
		n := or(size, 3000)
		role := func(i int) {
			p.post(rbac+"/clusterroles", fmt.Sprintf(`{"metadata":{"name":"r%d"},"rules":[%s]}`, i, repeat(8, func(j int) string {
				return fmt.Sprintf(`{"apiGroups":["g%d.test"],"resources":["a%d","a%d/status"],"verbs":["get","list","watch"]}`, i, j, j)
			})))
		}
		p.step("fill", n, func() { each(0, n, 16, role); p.settle() })
		c := p.step("create a ClusterRole, 20 a second", 100, func() { each(n, n+100, 1, func(i int) { role(i); time.Sleep(50 * time.Millisecond) }) })
		figure("%.0f us a ClusterRole beside %d", c.us, n)
	}
	// -mode is plain, or any of limits, policy, webhook, audit and encryption.
	scenarios["guards"] = func() {
		var flags []string
		has := func(s string) bool { return strings.Contains(*mode, s) }
		if has("audit") {
			ok(os.WriteFile(dir+"/audit.yaml", []byte(`{"apiVersion":"audit.k8s.io/v1","kind":"Policy","rules":[{"level":"RequestResponse"}]}`), 0o600))
			flags = append(flags, "--audit-policy-file="+dir+"/audit.yaml", "--audit-log-path="+dir+"/audit.out")
		}
		if has("encryption") {
			flags = append(flags, encryption("pods"))
		}
		p := up(false, flags...)
		labels := ""
		if has("limits") {
			labels = `"pod-security.kubernetes.io/enforce":"restricted","pod-security.kubernetes.io/warn":"restricted"`
		}
		ns, n := p.namespace("a", labels), or(size, 2000)
		if has("limits") {
			p.post(ns+"/limitranges", `{"metadata":{"name":"l"},"spec":{"limits":[{"type":"Container","default":{"cpu":"1"},"max":{"memory":"1Gi"}}]}}`)
		}
		const admission = "/apis/admissionregistration.k8s.io/v1/"
		rules := `[{"apiGroups":[""],"apiVersions":["v1"],"operations":["CREATE"],"resources":["pods"]}]`
		for i := range or(workers, 20) {
			if has("policy") {
				p.post(admission+"validatingadmissionpolicies", fmt.Sprintf(`{"metadata":{"name":"p%d"},"spec":{"matchConstraints":{"resourceRules":%s},"validations":[{"expression":"object.spec.containers.all(c, !c.image.startsWith('bad%d'))"}]}}`, i, rules, i))
				p.post(admission+"validatingadmissionpolicybindings", fmt.Sprintf(`{"metadata":{"name":"p%d"},"spec":{"policyName":"p%d","validationActions":["Deny"]}}`, i, i))
			}
		}
		if has("webhook") {
			url, ca := webhook()
			for _, sort := range []string{"mutating", "validating"} {
				p.post(admission+sort+"webhookconfigurations", `{"metadata":{"name":"w"},"webhooks":[`+repeat(2, func(i int) string {
					return fmt.Sprintf(`{"name":"w%d.stress.test","clientConfig":{"url":"%s/%s%d","caBundle":%q},"rules":%s,"sideEffects":"None","timeoutSeconds":30,"admissionReviewVersions":["v1"]}`, i, url, sort, i, ca, rules)
				})+`]}`)
			}
		}
		time.Sleep(2 * time.Second)
		each(n, n+50, 8, func(i int) { p.post(ns+"/pods", pod(i, "")) })
		c := p.step("create a Pod: "+*mode, n, func() { each(0, n, 16, func(i int) { p.post(ns+"/pods", pod(i, "")) }) })
		figure("%.0f us a Pod with %s", c.us, *mode)
	}
	// n Pods in a namespace under a quota (-mode none: without), and then a trickle of changes.
	scenarios["quota"] = func() {
		p := up(true)
		ns, n := p.namespace("a", ""), or(size, 10000)
		p.step("fill", n, func() { each(0, n, 16, func(i int) { p.post(ns+"/pods", pod(i, "")) }) })
		if *mode != "none" {
			p.post(ns+"/resourcequotas", `{"metadata":{"name":"q"},"spec":{"hard":{"pods":"1M","requests.cpu":"1M","requests.memory":"1Pi"}}}`)
			until(time.Minute, func() bool { return strings.Contains(string(p.want("GET", ns+"/resourcequotas/q", "")), `"used"`) })
		}
		p.settle()
		p.step("create one Pod, and wait for what follows", 1, func() {
			p.post(ns+"/pods", pod(n+1000, ""))
			time.Sleep(12 * time.Second)
			p.settle()
		})
		var took latencies
		c := p.step("create a Pod, 10 a second", 150, func() {
			took = each(n, n+150, 1, func(i int) { p.post(ns+"/pods", pod(i, "")); time.Sleep(100 * time.Millisecond) })
		})
		figure("%.0f us a create beside %d Pods; slowest %v, median %v; peak %d MiB", c.us, n, took.at(1)-100*time.Millisecond, took.at(.5)-100*time.Millisecond, c.peak)
	}
	// c clients patch one object, with no precondition.
	scenarios["contend"] = func() {
		p := up(false)
		ns, n := p.namespace("a", ""), or(size, 150)
		p.post(ns+"/pods", pod(0, ""))
		var last cost
		for _, c := range []int{1, 10, or(workers, 50)} {
			var took latencies
			var failed atomic.Int64
			last = p.step(fmt.Sprintf("patch one Pod, %d clients", c), n, func() {
				took = each(0, n, c, func(i int) {
					if code, _ := p.do("PATCH", ns+"/pods/pod-000000", fmt.Sprintf(`{"metadata":{"annotations":{"k%d":"%d-%d"}}}`, i%10, c, i), merge, protobuf); code != 200 {
						failed.Add(1)
					}
				})
			})
			note("%v failed=%d", took, failed.Load())
		}
		figure("%.0f us a patch with %d clients", last.us, or(workers, 50))
	}
	scenarios["big-objects"] = func() {
		p := up(false, encryption("secrets"))
		ns, n := p.namespace("a", ""), or(size, 100)
		var seen atomic.Int64
		text := noise(1000000)
		p.post(ns+"/configmaps", configMap("big", "", ""))
		p.post(ns+"/secrets", `{"metadata":{"name":"big"}}`)
		for range 5 {
			p.watch(bg, ns+"/configmaps?watch=1", &seen, protobuf)
			p.watch(bg, ns+"/secrets?watch=1", &seen, protobuf)
		}
		c := p.step("rewrite a 1 MB ConfigMap, 5 watchers", n, func() {
			each(0, n, 1, func(i int) { p.want("PUT", ns+"/configmaps/big", configMap("big", fmt.Sprint(i, text), ""), protobuf) })
		})
		p.step("apply it", n/2, func() {
			each(0, n/2, 1, func(i int) {
				p.want("PATCH", ns+"/configmaps/big?fieldManager=m&force=true", configMap("big", fmt.Sprint(i, text), ""), apply, protobuf)
			})
		})
		p.step("patch its label", n/2, func() {
			each(0, n/2, 1, func(i int) {
				p.want("PATCH", ns+"/configmaps/big", fmt.Sprintf(`{"metadata":{"labels":{"a":"%d"}}}`, i), merge, protobuf)
			})
		})
		p.step("rewrite an encrypted 750 KB Secret, 5 watchers", n, func() {
			each(0, n, 1, func(i int) {
				p.want("PUT", ns+"/secrets/big", fmt.Sprintf(`{"metadata":{"name":"big"},"data":{"v":"%04d%s"}}`, i, text), protobuf)
			})
		})
		many := func(i int) string {
			return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"many"},"data":{` + repeat(10000, func(j int) string { return fmt.Sprintf(`"key-%d":"%d"`, j, i) }) + `}}`
		}
		p.step("apply a ConfigMap of 10,000 keys", 10, func() {
			each(0, 10, 1, func(i int) { p.want("PATCH", ns+"/configmaps/many?fieldManager=m", many(i), apply, protobuf) })
		})
		for _, endpoints := range []int{100, 1000} {
			slice := func(round int) string {
				return fmt.Sprintf(`{"metadata":{"name":"e%d"},"addressType":"IPv4","ports":[{"port":80}],"endpoints":[%s]}`, endpoints, repeat(endpoints, func(j int) string {
					return fmt.Sprintf(`{"addresses":["10.1.%d.%d"],"conditions":{"ready":%v},"nodeName":"node-%d","targetRef":{"kind":"Pod","namespace":"a","name":"pod-%d"}}`, j/250, j%250+1, j != round, j, j)
				}))
			}
			const slices = "/apis/discovery.k8s.io/v1/namespaces/a/endpointslices"
			p.post(slices, slice(-1))
			p.step(fmt.Sprintf("rewrite an EndpointSlice of %d", endpoints), 100, func() {
				each(0, 100, 1, func(i int) { p.want("PUT", fmt.Sprintf("%s/e%d", slices, endpoints), slice(i), protobuf) })
			})
		}
		each(0, 100, 8, func(i int) {
			p.post("/api/v1/nodes", fmt.Sprintf(`{"metadata":{"name":"node-%d"},"status":{"capacity":{"cpu":"16","memory":"64Gi","pods":"110"},"images":[%s]}}`, i, repeat(50, func(j int) string {
				return fmt.Sprintf(`{"names":["registry.test/i%d@sha256:%064d","registry.test/i%d:1"],"sizeBytes":123456789}`, j, j, j)
			})))
		})
		p.step("patch a Node's status (50 images)", 1000, func() {
			each(0, 1000, 16, func(i int) {
				p.want("PATCH", fmt.Sprintf("/api/v1/nodes/node-%d/status", i%100), `{"status":{"conditions":[`+repeat(4, func(j int) string {
					return fmt.Sprintf(`{"type":"C%d","status":"True","lastHeartbeatTime":%q}`, j, time.Unix(int64(1e9+i), 0).UTC().Format(time.RFC3339))
				})+`]}}`, strategic, protobuf)
			})
		})
		p.step("create an Event", 5000, func() { each(0, 5000, 16, func(i int) { p.post(ns+"/events", event(i)) }) })
		figure("%.0f us to rewrite 1 MB", c.us)
	}
	// An informer's first list of n small objects, in a version that a webhook converts to in c ms.
	scenarios["convert-list"] = func() {
		p := up(false)
		p.namespace("a", "")
		url, ca := webhook()
		p.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{"metadata":{"name":"things.stress.test"},"spec":{"group":"stress.test","scope":"Namespaced","names":{"kind":"Thing","plural":"things"},
"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"%s/convert","caBundle":%q}}},"versions":[%s]}}`, url, ca, repeat(2, func(i int) string {
			return fmt.Sprintf(`{"name":"v%d","served":true,"storage":%v,"schema":{"openAPIV3Schema":{"type":"object"}}}`, i+1, i == 0)
		})))
		const stored = "/apis/stress.test/v1/namespaces/a/things"
		until(time.Minute, func() bool { code, _ := p.do("GET", stored, ""); return code == 200 })
		n := or(size, 3000)
		p.step("create as v1", n, func() {
			each(0, n, 16, func(i int) {
				p.post(stored, fmt.Sprintf(`{"apiVersion":"stress.test/v1","kind":"Thing","metadata":{"name":"t%d"}}`, i))
			})
			p.settle()
		})
		hookDelay.Store(int64(or(workers, 20)))
		before, code, answer := hookCalls.Load(), 0, []byte{}
		c := p.step("list as v2", n, func() { code, answer = p.do("GET", "/apis/stress.test/v2/things?limit=500&resourceVersion=0", "") })
		figure("status %d %q after %v and %d webhook calls", code, message(answer), c.wall.Round(time.Millisecond), hookCalls.Load()-before)
	}
	// Objects of about 40 KB with CEL rules, stored as v1 and served as v2 too. -mode webhook converts by webhook.
	scenarios["custom"] = func() {
		p := up(false)
		p.namespace("a", "")
		schema := `{"openAPIV3Schema":{"type":"object","properties":{"status":{"type":"object","properties":{"n":{"type":"integer"}}},"spec":{"type":"object","properties":{"routes":{"type":"array","maxItems":500,
"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],"items":{"type":"object","required":["name"],"x-kubernetes-validations":[{"rule":"self.min <= self.max"},{"rule":"self.host.endsWith('.test')"}],
"properties":{"name":{"type":"string","maxLength":63},"host":{"type":"string","maxLength":253},"min":{"type":"integer"},"max":{"type":"integer"},"weight":{"type":"integer","default":1}}}}}}}}}`
		conversion := `{"strategy":"None"}`
		if *mode == "webhook" {
			url, ca := webhook()
			conversion = fmt.Sprintf(`{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"%s/convert","caBundle":%q}}}`, url, ca)
		}
		p.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{"metadata":{"name":"meshes.stress.test"},"spec":{"group":"stress.test","scope":"Namespaced","names":{"kind":"Mesh","plural":"meshes"},"conversion":`+conversion+`,"versions":[`+
			repeat(2, func(i int) string {
				return fmt.Sprintf(`{"name":"v%d","served":true,"storage":%v,"subresources":{"status":{}},"schema":%s}`, i+1, i == 0, schema)
			})+`]}}`)
		at := func(v int) string { return fmt.Sprintf("/apis/stress.test/v%d/namespaces/a/meshes", v) }
		until(time.Minute, func() bool { code, _ := p.do("GET", at(1), ""); return code == 200 })
		n, routes := or(size, 200), or(workers, 200)
		mesh := func(i, round int) string {
			return fmt.Sprintf(`{"apiVersion":"stress.test/v2","kind":"Mesh","metadata":{"name":"m%d"},"spec":{"routes":[%s]}}`, i, repeat(routes, func(j int) string {
				return fmt.Sprintf(`{"name":"route-%d-%d","host":"service-%d.shop.example.test","min":1,"max":%d}`, i, j, j, 5+round)
			}))
		}
		p.step("create as v2", n, func() { each(0, n, 4, func(i int) { p.post(at(2), mesh(i, 0)) }) })
		few := min(n, 50)
		p.step("apply as v2", few, func() {
			each(0, few, 4, func(i int) {
				p.want("PATCH", fmt.Sprintf("%s/m%d?fieldManager=m&force=true", at(2), i), mesh(i, 1), apply)
			})
		})
		p.step("patch the status as v2", few, func() {
			each(0, few, 4, func(i int) { p.want("PATCH", fmt.Sprintf("%s/m%d/status", at(2), i), `{"status":{"n":1}}`, merge) })
		})
		p.step("list as v1 (stored)", 3, func() { each(0, 3, 1, func(int) { p.drain(at(1)) }) })
		before := hookCalls.Load()
		c := p.step("list as v2", 3, func() { each(0, 3, 1, func(int) { p.drain(at(2)) }) })
		calls := (hookCalls.Load() - before) / 3
		p.settle()
		p.step("8 lists at once as v1", 8, func() { each(0, 8, 8, func(int) { p.drain(at(1)) }) })
		p.step("8 lists at once as v2", 8, func() { each(0, 8, 8, func(int) { p.drain(at(2) + "?timeout=10m") }) })
		p.step("list metadata as v2", 3, func() { each(0, 3, 1, func(int) { p.drain(at(2), metaList) }) })
		p.step("list as a Table, v1", 3, func() { each(0, 3, 1, func(int) { p.drain(at(1), asTable) }) })
		figure("%.0f us and %d webhook calls to list %d objects in the other version", c.us, calls, n)
	}
}

func event(i int) string {
	return fmt.Sprintf(`{"metadata":{"name":"e%d"},"involvedObject":{"kind":"Pod","namespace":"a","name":"pod-%d","uid":"uid-%d"},"reason":"Pulled","message":"Container image already present on machine","type":"Normal"}`, i, i/5, i/5)
}

func encryption(resource string) string {
	ok(os.WriteFile(dir+"/keys.yaml", fmt.Appendf(nil, `{"apiVersion":"apiserver.config.k8s.io/v1","kind":"EncryptionConfiguration","resources":[{"resources":[%q],"providers":[{"aesgcm":{"keys":[{"name":"k","secret":%q}]}},{"identity":{}}]}]}`,
		resource, base64.StdEncoding.EncodeToString([]byte(noise(32)))), 0o600))
	return "--encryption-provider-config=" + dir + "/keys.yaml"
}

var hookCalls, hookDelay atomic.Int64

// webhook serves admission and conversion on loopback.
func webhook() (url, ca string) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			APIVersion, Kind string
			Request          struct {
				UID, DesiredAPIVersion string
				Objects                []map[string]json.RawMessage
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&review)
		hookCalls.Add(1)
		time.Sleep(time.Duration(hookDelay.Load()) * time.Millisecond)
		response := map[string]any{"uid": review.Request.UID, "allowed": true}
		switch r.URL.Path {
		case "/convert":
			for _, o := range review.Request.Objects {
				o["apiVersion"] = fmt.Appendf(nil, "%q", review.Request.DesiredAPIVersion)
			}
			response = map[string]any{"uid": review.Request.UID, "convertedObjects": review.Request.Objects, "result": map[string]string{"status": "Success"}}
		case "/mutating0":
			response["patchType"], response["patch"] = "JSONPatch", []byte(`[{"op":"add","path":"/metadata/labels/seen","value":"yes"}]`)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": review.APIVersion, "kind": review.Kind, "response": response})
	}))
	s.StartTLS()
	cert := s.Certificate()
	return s.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
}
