---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: accessgrants.agent.pennant.dev
spec:
  group: agent.pennant.dev
  names:
    categories:
    - pennant
    kind: AccessGrant
    listKind: AccessGrantList
    plural: accessgrants
    singular: accessgrant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.requester
      name: Requester
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .status.pod
      name: Pod
      type: string
    - jsonPath: .status.reason
      name: State
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.reason
      name: Why
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AccessGrant is one person's access to one pod, until a deadline. It is named by
          the UID of its AccessRequest. Deleting it ends the access.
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
            description: AccessGrantSpec is what the hub granted, and when that ends
              by the agent's own clock.
            properties:
              clone:
                description: clone says how the copy differs from the workload's pods.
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
              deadline:
                description: deadline is expiresAt by the agent's clock, which may
                  differ from the hub's.
                format: date-time
                type: string
              expiresAt:
                description: expiresAt is when the access ends, by the hub's clock.
                format: date-time
                type: string
              grant:
                description: grant confines a team's access. The Role and any clone
                  are made as its account.
                properties:
                  podSecurity:
                    description: |-
                      podSecurity is the Pod Security level that the target namespaces must enforce. The default is baseline.
                      The agent labels the namespaces that it creates, and refuses any other namespace that enforces less.
                    enum:
                    - privileged
                    - baseline
                    - restricted
                    type: string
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
                        - message: 'must be an account''s name: lower-case letters,
                            digits, hyphens and dots'
                          rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      namespace:
                        description: namespace is the account's namespace.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a namespace name: lower-case letters,
                            digits and hyphens'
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
                - serviceAccount
                - targetNamespaces
                type: object
              kubectlAccess:
                description: kubectlAccess binds the Role to the requester's own name
                  too.
                type: boolean
              mode:
                description: mode is Exec for a live pod, or Clone for a copy of one.
                enum:
                - Exec
                - Clone
                type: string
              pod:
                description: pod is the one that was asked for, in mode Exec. Without
                  it the agent picks one.
                type: string
              reason:
                description: reason is why they asked.
                type: string
              receivedAt:
                description: receivedAt is when the grant arrived, by the agent's
                  clock.
                format: date-time
                type: string
              request:
                description: request is the namespace and name of the AccessRequest
                  on the hub.
                type: string
              requester:
                description: requester is the user who is given access.
                type: string
              revoked:
                description: revoked ends the access now.
                type: boolean
              target:
                description: target is the workload.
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
            - deadline
            - expiresAt
            - mode
            - reason
            - receivedAt
            - request
            - requester
            - target
            type: object
          status:
            description: AccessGrantStatus is what became of a grant.
            properties:
              commands:
                description: commands are those started through the agent, oldest
                  first.
                items:
                  description: AccessCommand is one run of pennant exec or pennant
                    logs.
                  properties:
                    container:
                      description: container is where it ran.
                      type: string
                    exec:
                      description: exec is the program and its arguments. It is absent
                        where the log was read.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    startedAt:
                      description: startedAt is when it was asked for.
                      format: date-time
                      type: string
                    terminal:
                      description: terminal is true if it ran in one.
                      type: boolean
                  required:
                  - container
                  - startedAt
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
              container:
                description: container is where commands run unless they name another.
                type: string
              endedAt:
                description: endedAt is when the cluster had removed all that it gave.
                format: date-time
                type: string
              message:
                description: message says more of the reason.
                type: string
              pod:
                description: pod is the one pod that the Role names.
                type: string
              podUID:
                description: podUID tells the pod from a later one of the same name.
                type: string
              reason:
                description: reason is Granting, then Granted, and at last why the
                  access ended or never began.
                type: string
              startedAt:
                description: startedAt is when the Role was bound.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
