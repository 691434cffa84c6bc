ValidatingWebhookConfiguration/rich:
  create:
  - {/webhooks/0/clientConfig/url: "http://u:p@127.0.0.1:1/a?b#c"}
  - {/webhooks/0/rules/0/resources: ["*", a]}
  - {/webhooks/0/rules/0/resources: [a, "*"]}
  - {/webhooks/0/rules/0/resources: [a/*, a/b, "*/c", d/c, "*/*"]}
  - {/webhooks/0/rules/0/apiGroups: ["*", a], /webhooks/0/rules/0/operations: ["*", CREATE]}
  - {/webhooks/0/matchConditions: {repeat: 65, of: {name: "a#", expression: "true"}}}
  - {/webhooks/0/matchConditions/0/expression: "1"}
  - {/webhooks/0/matchConditions/0/expression: "params.a"}
  - {/webhooks/0/matchConditions/0/expression: "authorizer.group('a').resource('a').fieldSelector('a').check('a').allowed()"}
  - {/webhooks/0/matchConditions/0/expression: "semver('1.0.0').major() == 1 && [1].all(i, v, v > i)"}
  - {/webhooks/0/matchConditions/0/expression: "[1].first().hasValue() && [2, 1].sort()[0] == 1"}
  - {/webhooks/0/namespaceSelector: {matchExpressions: [{key: a, operator: In, values: ["a b"]}]}}
MutatingWebhookConfiguration/rich:
  create: [{/webhooks/0/clientConfig/service/path: /a//B/}]
ValidatingAdmissionPolicy/rich:
  create:
  - {/spec/validations/0/expression: "true &&\nfalse", /spec/validations/0/message: null, /spec/validations/0/messageExpression: null}
  - {/spec/validations/0/message: "a\nb"}
  - {/spec/validations/0/reason: Unauthorized}
  - {/spec/validations/0/messageExpression: "authorizer.path('a').check('a').reason()"}
  - {/spec/paramKind: null, /spec/validations/0/expression: params.a}
  - {/spec/paramKind/apiVersion: A_/1}
  - {/spec/variables: [{name: a, expression: variables.b}, {name: b, expression: "1"}, {name: in, expression: "1"}]}
  - {/spec/matchConditions/0/expression: variables.v}
  - {/spec/auditAnnotations: {repeat: 21, of: {key: "a#", valueExpression: "null"}}}
  - {/spec/auditAnnotations/0/valueExpression: "1"}
ValidatingAdmissionPolicyBinding/rich:
  create: [{/spec/validationActions: [Deny, Warn]}]
FlowSchema/rich:
  create:
  - {/metadata/name: exempt}
  - {/metadata/name: catch-all}
  - {/spec/matchingPrecedence: 1}
  - {/spec/rules/0/nonResourceRules/0/nonResourceURLs: [/, /a*, /a/*/b, /a//b]}
  - {/spec/rules/0/resourceRules/0/namespaces: ["*", a], /spec/rules/0/resourceRules/0/verbs: ["*", get]}
PriorityLevelConfiguration/rich:
  create:
  - {/metadata/name: catch-all}
  - {/metadata/name: exempt, /spec: {type: Exempt, exempt: {lendablePercent: 101, nominalConcurrencyShares: -1}}}
  - {/spec/limited/limitResponse/queuing: {queues: 1000, handSize: 9}}
  - {/spec/limited/nominalConcurrencyShares: 0, /metadata/annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}}
CustomResourceDefinition/widgets.example.com:
  create:
  - {/metadata/name: widgets.a.k8s.io, /spec/group: a.k8s.io}
  - {/metadata/name: widgets.a.k8s.io, /spec/group: a.k8s.io, /metadata/annotations: {api-approved.kubernetes.io: a}}
  - {/metadata/name: widgets.a.k8s.io, /spec/group: a.k8s.io, /metadata/annotations: {api-approved.kubernetes.io: unapproved}}
  - {/spec/versions/0/selectableFields: {repeat: 9, of: {jsonPath: .a}}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/c: {type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(a, self.all(b, a.contains(b)))"}]}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/c: {type: array, items: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/metadata: {type: object, properties: {labels: {type: object}}}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/c: {type: integer, format: int31}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/c: {type: integer, format: int32}}
  - {/spec/versions/0/schema/openAPIV3Schema/properties/c: {type: string, format: k8s-short-name, default: A}}
DeviceClass/rich:
  create:
  - {/spec/selectors: {repeat: 33, of: {cel: {expression: "true"}}}}
  - {/spec/selectors/0/cel/expression: "device.attributes['a'].b == 1 && device.capacity['a'].c.isGreaterThan(quantity('1'))"}
  - {/spec/selectors/0/cel/expression: device.allowMultipleAllocations}
  - {/spec/selectors/0/cel/expression: "a*10241"}
  - {/spec/config/0/opaque/parameters: {a: "a*10241"}}
  - {/spec/config/0/opaque/parameters: []}
ResourceClaim/rich:
  create:
  - {/spec/devices: {requests: {repeat: 33, of: {name: "a#", exactly: {deviceClassName: a}}}}}
  - {/spec/devices/requests/1/firstAvailable: {repeat: 9, of: {name: "a#", deviceClassName: a}}}
  - {/spec/devices/constraints: [{distinctAttribute: a.io/b}]}
  - {/spec/devices/constraints: [{distinctAttribute: "a b"}]}
  - {/spec/devices/constraints/0/distinctAttribute: a.io/c}
  - {/spec/devices/constraints/0/matchAttribute: a/b/c}
  status:
  - {/status/reservedFor: {repeat: 257, of: {resource: a, name: a, uid: "a#"}}}
  - {/status/devices/0/networkData/ips: {repeat: 17, of: "1.1.1.#/8"}}
  status again: [{/status/allocation/devices/results/0/device: e}, {/status/allocation: null, /status/reservedFor: null}]
ResourceClaimTemplate/rich:
  create:
  - {/spec/spec/devices/requests/0/exactly/tolerations: [{key: "a b", operator: a, effect: a}, {operator: Exists, value: a}, {value: "a b"}]}
  - {/spec/spec/devices/requests/0/exactly/tolerations: {repeat: 17, of: {operator: Exists}}}
  - {/spec/spec/devices/requests/0/exactly/capacity: {requests: {"a b": 1}}}
  - {/spec/spec/devices/requests/0: {name: a, firstAvailable: [{name: a, deviceClassName: a, tolerations: [{operator: Exists}], capacity: {}}]}}
  - {/spec/spec/devices/constraints: [{distinctAttribute: a.io/b}]}
ResourceSlice/rich:
  create:
  - {/spec/devices: {repeat: 129, of: {name: "a#"}}}
  - {/spec/devices/0/attributes: {repeat: 33, key: "a#", of: {int: 1}}}
  - {/spec/devices/0/attributes: {/a: {int: 1}, a/: {int: 1}, a/b/c: {int: 1}}}
