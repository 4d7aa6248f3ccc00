---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: accesstemplates.fleet.pennant.dev
spec:
  group: fleet.pennant.dev
  names:
    categories:
    - pennant
    kind: AccessTemplate
    listKind: AccessTemplateList
    plural: accesstemplates
    singular: accesstemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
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
          AccessTemplate says who may ask for a shell in which workload, and for how long.
          Deleting it revokes all that it granted.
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
            description: AccessTemplateSpec is the most that a request can get.
            properties:
              allowedGroups:
                description: allowedGroups are groups of the management cluster. A
                  requester must be in one.
                items:
                  maxLength: 256
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              clone:
                description: clone says how the copy differs from the workload's pods.
                  Mode Clone needs its command or runOriginal.
                properties:
                  command:
                    description: command replaces the container's command and its
                      arguments. It is required unless runOriginal is true.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  container:
                    description: |-
                      container is the one that command, env and resources change, and that commands
                      run in. The default is the pod's default container, or else its first.
                    maxLength: 63
                    type: string
                  env:
                    description: env adds variables, or replaces those of the same
                      name.
                    items:
                      description: EnvVar represents an environment variable present
                        in a Container.
                      properties:
                        name:
                          description: |-
                            Name of the environment variable.
                            May consist of any printable ASCII characters except '='.
                          type: string
                        value:
                          description: |-
                            Variable references $(VAR_NAME) are expanded
                            using the previously defined environment variables in the container and
                            any service environment variables. If a variable cannot be resolved,
                            the reference in the input string will be unchanged. Double $$ are reduced
                            to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                            "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                            Escaped references will never be expanded, regardless of whether the variable
                            exists or not.
                            Defaults to "".
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value.
                            Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: |-
                                    The key to select from the ConfigMap's Data field.
                                    Keys in the BinaryData field are not currently propagated to container env vars.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its
                                    key must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              description: |-
                                Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath
                                    is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the
                                    specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              description: |-
                                FileKeyRef selects a key of the env file.
                                Requires the EnvFiles feature gate to be enabled.
                              properties:
                                key:
                                  description: |-
                                    The key within the env file. An invalid key will prevent the pod from starting.
                                    The keys defined within a source may consist of any printable ASCII characters except '='.
                                    During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                  type: string
                                optional:
                                  default: false
                                  description: |-
                                    Specify whether the file or its key must be defined. If the file or key
                                    does not exist, then the env var is not published.
                                    If optional is set to true and the specified key does not exist,
                                    the environment variable will not be set in the Pod's containers.

                                    If optional is set to false and the specified key does not exist,
                                    an error will be returned during Pod creation.
                                  type: boolean
                                path:
                                  description: |-
                                    The path within the volume from which to select the file.
                                    Must be relative and may not contain the '..' path or start with '..'.
                                  type: string
                                volumeName:
                                  description: The name of the volume mount containing
                                    the env file.
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              description: |-
                                Selects a resource of the container: only resources limits and requests
                                (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                              properties:
                                containerName:
                                  description: 'Container name: required for volumes,
                                    optional for env vars'
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: Specifies the output format of the
                                    exposed resources, defaults to "1"
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: 'Required: resource to select'
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's
                                namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must
                                    be a valid secret key.
                                  type: string
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key
                                    must be defined
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector is merged into the pod's.
                    maxProperties: 32
                    type: object
                  patches:
                    description: patches are a JSON patch of the Pod, applied after
                      the other changes.
                    items:
                      description: PodPatch is one operation of a JSON patch.
                      properties:
                        from:
                          description: from is the JSON pointer that copy and move
                            read.
                          maxLength: 256
                          type: string
                        op:
                          description: op is add, remove, replace, copy, move or test.
                          enum:
                          - add
                          - remove
                          - replace
                          - copy
                          - move
                          - test
                          type: string
                        path:
                          description: path is a JSON pointer, such as /spec/containers/0/image.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: must be a JSON pointer, such as /spec/containers/0/image
                            rule: self.startsWith('/')
                        value:
                          description: value is what add and replace write, and what
                            test expects.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - op
                      - path
                      type: object
                      x-kubernetes-validations:
                      - message: from goes with copy and move, and only with them
                        rule: has(self.from) == (self.op in ['copy', 'move'])
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  resources:
                    description: resources replaces the container's.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  runOriginal:
                    description: |-
                      runOriginal starts the workload's own programs: its init containers, its other containers, its lifecycle
                      hooks and, if there is no command, the container's own. They may consume queues or write to databases.
                    type: boolean
                  writableVolumes:
                    description: writableVolumes names the shared volumes that the
                      clone may write to. All others are mounted read-only.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              clusters:
                description: clusters are those where access may be asked for.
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
              defaultDuration:
                description: defaultDuration is for a request that names none. The
                  default is 1h, or maxDuration if that is less.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              kubectlAccess:
                description: |-
                  kubectlAccess also lets the requester use kubectl, with a kubeconfig for the cluster. Such commands
                  are not on the request's record, and if the agent is down at expiry the right lasts until it is back.
                type: boolean
              maxDuration:
                description: maxDuration is what a longer request is cut to. The default
                  is 24h.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              mode:
                default: Exec
                description: mode is Exec for a live pod, or Clone for a copy of one.
                enum:
                - Exec
                - Clone
                type: string
              requireApproval:
                description: requireApproval holds each request until a second person
                  approves it.
                type: boolean
              target:
                description: target is the workload, in each of those clusters.
                properties:
                  kind:
                    description: kind is Deployment, DaemonSet, StatefulSet, or Argo's
                      Rollout.
                    enum:
                    - Deployment
                    - DaemonSet
                    - StatefulSet
                    - Rollout
                    type: string
                  name:
                    description: name is the workload's.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a workload''s name: lower-case letters, digits,
                        dots and hyphens'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                  namespace:
                    description: namespace is the workload's, in the workload cluster.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace''s name: lower-case letters, digits
                        and hyphens'
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - kind
                - name
                - namespace
                type: object
            required:
            - clusters
            - target
            type: object
            x-kubernetes-validations:
            - message: 'clone needs mode: Clone'
              rule: '!has(self.clone) || self.mode == ''Clone'''
          status:
            default:
              observedGeneration: -1
            description: AccessTemplateStatus says where the template can be used.
            properties:
              conditions:
                description: conditions has Ready, which is True if every selected
                  cluster within reach has the target.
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
                description: observedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              summary:
                description: summary counts the selected clusters.
                properties:
                  missing:
                    description: missing is how many lack it.
                    format: int32
                    type: integer
                  ready:
                    description: ready is how many of them have the target.
                    format: int32
                    type: integer
                  selected:
                    description: selected is how many clusters the template covers.
                    format: int32
                    type: integer
                  unknown:
                    description: unknown is how many are out of reach, or have not
                      said.
                    format: int32
                    type: integer
                required:
                - missing
                - ready
                - selected
                - unknown
                type: object
              unready:
                description: unready lists the first 20 clusters where the target
                  is not known to be, those that lack it first.
                items:
                  description: UnreadyTarget says why a template grants nothing on
                    one cluster.
                  properties:
                    cluster:
                      description: cluster is the Cluster's name.
                      type: string
                    message:
                      description: message says more of the reason.
                      type: string
                    reason:
                      description: reason is TargetNotFound, or why that cannot be
                        told.
                      type: string
                  required:
                  - cluster
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
