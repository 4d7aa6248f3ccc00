---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: jointokens.fleet.pennant.dev
spec:
  group: fleet.pennant.dev
  names:
    categories:
    - pennant
    kind: JoinToken
    listKind: JoinTokenList
    plural: jointokens
    singular: jointoken
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.uses
      name: Uses
      type: integer
    - jsonPath: .spec.maxUses
      name: Max
      type: integer
    - jsonPath: .spec.approval
      name: Approval
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .status.refusal
      name: Last refusal
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          JoinToken lets one named cluster enrol, or several that name themselves. The hub
          keeps only a hash of its secret.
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
            description: JoinTokenSpec says who may enrol, and as what.
            properties:
              approval:
                description: |-
                  approval, if Manual, keeps each cluster out until `pennant accept`.
                  The default is Manual for a shared token, and Automatic for one with clusterName.
                enum:
                - Automatic
                - Manual
                type: string
              clusterName:
                description: clusterName is the name of the one cluster that may enrol.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'must be a DNS label: lower-case letters, digits and hyphens'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              labels:
                additionalProperties:
                  type: string
                description: labels are put on the Cluster at enrolment.
                maxProperties: 64
                type: object
              maxUses:
                description: maxUses is how many clusters may enrol, each under a
                  name that its agent gives.
                format: int32
                maximum: 5000
                minimum: 1
                type: integer
              replace:
                description: |-
                  replace lets another cluster take clusterName, as new hardware does. The
                  Cluster keeps its labels and values, and its old key stops working.
                type: boolean
              secretHash:
                description: secretHash is the digest of the token's secret.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'must be sha256: followed by 64 hexadecimal digits'
                  rule: self.matches('^sha256:[a-f0-9]{64}$')
              ttl:
                description: ttl is how long after its creation the token works. The
                  default is 24h.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
            required:
            - secretHash
            type: object
            x-kubernetes-validations:
            - message: a token cannot be changed; create another
              rule: self == oldSelf
            - message: set clusterName for one cluster, or else maxUses for a token
                that several share
              rule: has(self.clusterName) != has(self.maxUses)
            - fieldPath: .replace
              message: 'needs clusterName: a shared token never takes over a name'
              rule: has(self.clusterName) || !has(self.replace) || !self.replace
          status:
            description: JoinTokenStatus holds the public parts of the token, and
              what became of it.
            properties:
              addresses:
                description: addresses are where agents reach the hub.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              alsoTrust:
                description: alsoTrust lists other CAs that the hub's certificate
                  may come from.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              caPin:
                description: |-
                  caPin is the digest of the public key of the hub's CA. It is absent when the
                  hub's certificate comes from a public CA.
                type: string
              conditions:
                description: conditions has Ready, which is True while the token can
                  be used.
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
              expiresAt:
                description: expiresAt is when the token stops working.
                format: date-time
                type: string
              refusal:
                description: refusal says why the last cluster that held this token
                  was turned away.
                type: string
              unfinished:
                description: unfinished lists the keys that have been counted, and
                  may not be on their Cluster yet.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              usedBy:
                description: |-
                  usedBy has the UID of each. None may use the token again, so a cluster that
                  is revoked stays so.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              uses:
                description: uses counts the clusters that have enrolled.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
