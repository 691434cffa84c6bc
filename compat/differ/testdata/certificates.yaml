apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata: {name: "a.io:b:signed"}
since: "1.37"
spec:
  signerName: a.io/b
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBLjCB4aADAgECAhQWkZapZfKiQ5MSENeUDsERgXnwBzAFBgMrZXAwDDEKMAgG
    A1UEAwwBYTAgFw0yNzAxMDIxMjI3MzBaGA8yMTI2MTIwOTEyMjczMFowDDEKMAgG
    A1UEAwwBYTAqMAUGAytlcAMhACms4xdUr4jq381sDguTrmC4VXtguHDR2YUPj9YP
    Kw+Ro1MwUTAdBgNVHQ4EFgQU1nIVkNUxGqLt2cHt+qp+tLY0ElwwHwYDVR0jBBgw
    FoAU1nIVkNUxGqLt2cHt+qp+tLY0ElwwDwYDVR0TAQH/BAUwAwEB/zAFBgMrZXAD
    QQBcFDdCr08yJyJXGrUxQcRjX/uAbQuU+h/guQqGklNj8roONJIxuls8cdWscHws
    +n9MMUHEOPeNNhd1qU54/X0B
    -----END CERTIFICATE-----
---
apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata: {name: unsigned}
since: "1.37"
spec:
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBLjCB4aADAgECAhQWkZapZfKiQ5MSENeUDsERgXnwBzAFBgMrZXAwDDEKMAgG
    A1UEAwwBYTAgFw0yNzAxMDIxMjI3MzBaGA8yMTI2MTIwOTEyMjczMFowDDEKMAgG
    A1UEAwwBYTAqMAUGAytlcAMhACms4xdUr4jq381sDguTrmC4VXtguHDR2YUPj9YP
    Kw+Ro1MwUTAdBgNVHQ4EFgQU1nIVkNUxGqLt2cHt+qp+tLY0ElwwHwYDVR0jBBgw
    FoAU1nIVkNUxGqLt2cHt+qp+tLY0ElwwDwYDVR0TAQH/BAUwAwEB/zAFBgMrZXAD
    QQBcFDdCr08yJyJXGrUxQcRjX/uAbQuU+h/guQqGklNj8roONJIxuls8cdWscHws
    +n9MMUHEOPeNNhd1qU54/X0B
    -----END CERTIFICATE-----
---
apiVersion: certificates.k8s.io/v1
kind: PodCertificateRequest
metadata: {name: denied}
since: "1.37"
spec:
  signerName: a.io/b
  podName: a
  podUID: a
  serviceAccountName: a
  serviceAccountUID: a
  nodeName: a
  nodeUID: a
  maxExpirationSeconds: 90000
  unverifiedUserAnnotations: {a.io/b: c}
  stubPKCS10Request: MIGLMD8CAQAwDDEKMAgGA1UEAwwBYTAqMAUGAytlcAMhACms4xdUr4jq381sDguTrmC4VXtguHDR2YUPj9YPKw+RoAAwBQYDK2VwA0EAieHahRUUWUUZy5yAwsClNgj8gnjBqAHNUOeR900Df+h1c6WnQMKTtOzSzuSFhRRVoK7ZuXiYC8z84e7vvrMPDg==
status: {conditions: [{type: Denied, status: "True", reason: R, message: m, lastTransitionTime: "2020-01-01T00:00:00Z", observedGeneration: 1}], certificateChain: "", notBefore: null, notAfter: null, beginRefreshAt: null}
