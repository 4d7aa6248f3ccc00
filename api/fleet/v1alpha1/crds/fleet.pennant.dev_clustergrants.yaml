---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clustergrants.fleet.pennant.dev
spec:
  group: fleet.pennant.dev
  names:
    categories:
    - pennant
    kind: ClusterGrant
    listKind: ClusterGrantList
    plural: clustergrants
    singular: clustergrant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.targetNamespaces
      name: Targets
      type: string
    - jsonPath: .spec.serviceAccount.name
      name: Account
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterGrant lets the Apps of a team's namespaces run on some clusters, in some
          namespaces, with the rights of one account. Deleting it leaves their workloads running.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ClusterGrantSpec says who may deploy, where, and as whom.
            properties:
              clusters:
                description: clusters picks the clusters that the team's Apps may
                  select.
                properties:
                  all:
                    description: all picks every cluster.
                    type: boolean
                  expression:
                    description: expression is CEL that must be true, such as cluster.facts.nodes
                      >= 3.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  matchExpressions:
                    description: matchExpressions are requirements that a cluster's
                      labels must meet.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: matchLabels are labels that a cluster must have.
                    maxProperties: 32
                    minProperties: 1
                    type: object
                  names:
                    description: names lists clusters by name.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 1000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: 'set matchLabels, matchExpressions, names or expression
                    to pick clusters, or else all: true alone to pick every one'
                  rule: self.?all.orValue(false) != (has(self.matchLabels) || has(self.matchExpressions)
                    || has(self.names) || has(self.expression))
              namespaces:
                description: namespaces are the team's, on the hub. An admin namespace
                  needs no grant, and none limits it.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be a namespace name: lower-case letters, digits
                      and hyphens'
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              podSecurity:
                description: |-
                  podSecurity is the Pod Security level that the target namespaces must enforce. The default is baseline.
                  The agent labels the namespaces that it creates, and refuses any other namespace that enforces less.
                enum:
                - privileged
                - baseline
                - restricted
                type: string
              privateSources:
                description: |-
                  privateSources are the host names, addresses and CIDR ranges on private networks from which the hub may
                  fetch the team's charts and manifests. Public addresses need no entry. No entry allows loopback or link-local ones.
                items:
                  maxLength: 253
                  type: string
                  x-kubernetes-validations:
                  - message: must be a host name, an address or a CIDR range, in lower
                      case and with no scheme or port, as in git.example.com or 10.20.0.0/16
                    rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?|[0-9a-f]*:[0-9a-f.]*:[0-9a-f.:]*|[0-9a-f.:]+/[0-9]{1,3})$')
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              serviceAccount:
                description: |-
                  serviceAccount is impersonated for all that is done on an App's behalf, so
                  the workload cluster's RBAC decides what that may be.
                properties:
                  name:
                    description: name is the account's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be an account''s name: lower-case letters, digits,
                        hyphens and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                  namespace:
                    description: namespace is the account's namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace name: lower-case letters, digits
                        and hyphens'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - name
                - namespace
                type: object
              targetNamespaces:
                description: |-
                  targetNamespaces are the only namespaces that an App may touch, whatever
                  its account may. One that ends in * stands for all that begin so, except the
                  account's own.
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: must be a namespace name, or the start of one followed
                      by *, as in pos-*
                    rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?|([a-z0-9][-a-z0-9]*)?[*])$')
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
            required:
            - clusters
            - namespaces
            - serviceAccount
            - targetNamespaces
            type: object
          status:
            default:
              observedGeneration: -1
            description: ClusterGrantStatus says whether the hub honours a grant.
            properties:
              conditions:
                description: conditions has Ready, which is True if the grant is in
                  force in all its namespaces.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
