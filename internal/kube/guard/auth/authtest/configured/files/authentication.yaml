apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
anonymous:
  enabled: true
  conditions:
  - path: /readyz
  - path: /api
jwt:
- issuer:
    url: ${url}
    certificateAuthority: ${ca}
    audiences: [cluster]
  claimValidationRules:
  - expression: "!has(claims.banned)"
    message: the user is banned
  claimMappings:
    username: {claim: sub, prefix: "oidc:"}
    groups: {expression: "claims.?teams.orValue([])"}
    extra:
    - {key: example.com/tier, valueExpression: "claims.?tier.orValue('')"}
  userValidationRules:
  - expression: "!user.groups.exists(g, g.startsWith('system:'))"
    message: reserved group
