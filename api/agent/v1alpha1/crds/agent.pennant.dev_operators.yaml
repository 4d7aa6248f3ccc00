---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: operators.agent.pennant.dev
spec:
  group: agent.pennant.dev
  names:
    categories:
    - pennant
    kind: Operator
    listKind: OperatorList
    plural: operators
    singular: operator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetNamespace
      name: Target
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.versions.app
      name: Version
      type: string
    - jsonPath: .status.trial.phase
      name: Trial
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Installed")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Operator is an operator, and the resources that it is asked to provide. One
          that comes from a chart has a Chart as its part, which holds the release.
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
            description: OperatorSpec is an operator and the stored content to make
              it from.
            properties:
              allowEmpty:
                description: |-
                  allowEmpty is true if someone has confirmed that this revision may leave the release with no objects, with
                  `pennant rollout confirm APP` or with --yes on `pennant apply`.
                type: boolean
              app:
                description: app is the App that this object stands for.
                properties:
                  name:
                    description: name is the App's name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace is the App's namespace on the hub.
                    maxLength: 63
                    type: string
                required:
                - name
                - namespace
                type: object
              appUID:
                description: appUID is the UID of the App. Serials compare only within
                  one UID.
                maxLength: 64
                type: string
              calendarsSerial:
                description: calendarsSerial rises with every change to the Calendars
                  that bind this cluster. It is absent if none does.
                format: int64
                type: integer
              claimedAt:
                description: claimedAt is the App's generation when it selected this
                  cluster, or when its selector or windows last changed.
                format: int64
                type: integer
              clusterSerial:
                description: clusterSerial rises with every change to the Cluster's
                  labels, values, pins, time zone or decommission.
                format: int64
                type: integer
              cordon:
                description: cordon is the site's own. The hub never sets it, and
                  only decommissioning the cluster overrides it.
                properties:
                  reason:
                    description: reason is shown wherever the cordon is.
                    maxLength: 256
                    type: string
                  until:
                    description: until is when the cordon ends by itself. Without
                      it, it lasts until it is removed.
                    format: date-time
                    type: string
                type: object
              cordonedAt:
                description: cordonedAt is the Cluster's generation when the hub sent
                  its cordon. It is absent if there is none.
                format: int64
                type: integer
              dependsOn:
                description: dependsOn lists Apps that must be ready on this cluster
                  first.
                items:
                  description: Dependency names another App in the same namespace
                    of the hub.
                  properties:
                    name:
                      description: name is the other App's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              digest:
                description: digest identifies the content as rendered for this cluster.
                maxLength: 71
                type: string
              drift:
                description: drift says what to do when resources stop matching their
                  objects.
                properties:
                  ignore:
                    description: ignore lists fields that others may change.
                    items:
                      description: DriftRule exempts fields from drift detection.
                      properties:
                        paths:
                          description: paths are JSON pointers, such as /spec/replicas.
                          items:
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: must be a JSON pointer, such as /spec/replicas
                              rule: self.startsWith('/')
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        target:
                          description: target picks the objects. The default is all
                            of them.
                          properties:
                            group:
                              description: group is the API group, such as apps.
                              maxLength: 253
                              type: string
                            kind:
                              description: kind is the kind, such as Deployment.
                              maxLength: 63
                              type: string
                            name:
                              description: name is the object's name.
                              maxLength: 253
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: mode is Correct (the default), Report or Off.
                    enum:
                    - Correct
                    - Report
                    - "Off"
                    type: string
                type: object
              gate:
                description: gate says when the hub allows changes.
                properties:
                  calendars:
                    description: calendars must each allow an upgrade or a removal
                      too.
                    items:
                      description: Calendar is a Calendar of the hub, as it binds
                        one cluster.
                      properties:
                        error:
                          description: error says why the hub cannot use the Calendar
                            for this cluster. No upgrade or removal starts while it
                            is set.
                          maxLength: 1024
                          type: string
                        freezes:
                          description: freezes are times at which none starts.
                          items:
                            description: Freeze is a span of time in which no upgrade
                              or removal starts.
                            properties:
                              from:
                                description: from is when the freeze begins, such
                                  as 2027-12-15T00:00:00Z.
                                format: date-time
                                maxLength: 40
                                type: string
                              reason:
                                description: reason is shown wherever a change waits
                                  for the freeze.
                                maxLength: 256
                                type: string
                              until:
                                description: until is when it ends.
                                format: date-time
                                maxLength: 40
                                type: string
                            required:
                            - from
                            - until
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: name is the Calendar's.
                          maxLength: 253
                          type: string
                        windows:
                          description: windows, if there are any, are the only times
                            at which an upgrade or a removal starts.
                          items:
                            description: Window is a recurring span of time.
                            properties:
                              duration:
                                description: duration is how long the window stays
                                  open.
                                maxLength: 16
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 30s, 5m or 1h30m
                                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                              start:
                                description: start is a cron schedule of five fields,
                                  such as "0 2 * * *".
                                maxLength: 128
                                minLength: 1
                                type: string
                            required:
                            - duration
                            - start
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  cordon:
                    description: cordon stops upgrades and drift repair.
                    properties:
                      reason:
                        description: reason is shown wherever the cordon is.
                        maxLength: 256
                        type: string
                      until:
                        description: until is when the cordon ends by itself. Without
                          it, it lasts until it is removed.
                        format: date-time
                        type: string
                    type: object
                  timeZone:
                    description: timeZone is that of all the windows. The default
                      is UTC.
                    maxLength: 64
                    type: string
                  windows:
                    description: |-
                      windows, if there are any, are the only times at which an upgrade or a removal
                      starts. A first install does not wait for one.
                    items:
                      description: Window is a recurring span of time.
                      properties:
                        duration:
                          description: duration is how long the window stays open.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                        start:
                          description: start is a cron schedule of five fields, such
                            as "0 2 * * *".
                          maxLength: 128
                          minLength: 1
                          type: string
                      required:
                      - duration
                      - start
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              grant:
                description: grant confines all that is done for a team's App. Without
                  one, the agent's own rights are used.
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
              health:
                description: health tunes how health is judged.
                properties:
                  gracePeriod:
                    description: |-
                      gracePeriod is how long a healthy installation may be in trouble before it
                      counts as unhealthy. The default is 30s.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                type: object
              healthChecks:
                description: healthChecks judge the resources that have no check of
                  their own.
                items:
                  description: |-
                    HealthCheck judges the objects of one kind with CEL expressions, in which
                    `self` is the object.
                  properties:
                    group:
                      description: group is the kind's API group, such as cert-manager.io.
                      maxLength: 253
                      type: string
                    healthy:
                      description: healthy is true of an object that is serving.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    kind:
                      description: kind is the kind to judge, such as Certificate.
                      maxLength: 63
                      minLength: 1
                      type: string
                    progressing:
                      description: progressing is true of an object that is still
                        changing.
                      maxLength: 4096
                      type: string
                  required:
                  - healthy
                  - kind
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              images:
                description: images are those that the hub has delivered for this
                  content. Its objects refer to them in the site's image store.
                items:
                  description: Image is an image that the hub delivers.
                  properties:
                    digest:
                      description: digest is that of the image's manifest, or of its
                        index if it is built for several platforms.
                      maxLength: 71
                      type: string
                    name:
                      description: name is the reference as the App's objects have
                        it, such as registry.example.com/shop/till:2.
                      maxLength: 512
                      type: string
                    size:
                      description: size is that of the manifest or index, in bytes.
                      format: int64
                      type: integer
                  required:
                  - digest
                  - name
                  - size
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              keep:
                additionalProperties:
                  type: boolean
                description: |-
                  keep is what the App now says of resources, by Kind.group/namespace/name. Only a resource that is
                  false here is deleted without deleteData. It stands outside the content, so it can change during a removal.
                type: object
              objects:
                description: objects is the digest of a stored JSON list, with an
                  object for each of the resources.
                maxLength: 71
                type: string
              operatorNamespace:
                description: operatorNamespace is where the operator runs.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              pinned:
                description: pinned is true if the revision comes from a pin, and
                  not from the App's rollout.
                type: boolean
              release:
                description: release installs the operator with Helm.
                properties:
                  adopt:
                    description: |-
                      adopt says what may be taken over: Never (the default), Release (an existing
                      Helm release of this name, unless another App still asks for it) or Resources
                      (that, and existing objects that no other release still has).
                    enum:
                    - Never
                    - Release
                    - Resources
                    type: string
                  archive:
                    description: archive is the digest of the stored chart archive.
                    maxLength: 71
                    type: string
                  crds:
                    description: |-
                      crds says what to do with the chart's crds/ folder, or the manifests'
                      CustomResourceDefinitions: Apply (the default; create and update), Create
                      (only those that are absent) or Skip.
                    enum:
                    - Apply
                    - Create
                    - Skip
                    type: string
                  drift:
                    description: drift says what to do when objects stop matching
                      the release.
                    properties:
                      ignore:
                        description: ignore lists fields that others may change.
                        items:
                          description: DriftRule exempts fields from drift detection.
                          properties:
                            paths:
                              description: paths are JSON pointers, such as /spec/replicas.
                              items:
                                maxLength: 512
                                type: string
                                x-kubernetes-validations:
                                - message: must be a JSON pointer, such as /spec/replicas
                                  rule: self.startsWith('/')
                              maxItems: 32
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            target:
                              description: target picks the objects. The default is
                                all of them.
                              properties:
                                group:
                                  description: group is the API group, such as apps.
                                  maxLength: 253
                                  type: string
                                kind:
                                  description: kind is the kind, such as Deployment.
                                  maxLength: 63
                                  type: string
                                name:
                                  description: name is the object's name.
                                  maxLength: 253
                                  type: string
                              type: object
                          required:
                          - paths
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      mode:
                        description: mode is Correct (the default), Report or Off.
                        enum:
                        - Correct
                        - Report
                        - "Off"
                        type: string
                    type: object
                  healthChecks:
                    description: healthChecks judge kinds that have no built-in check.
                    items:
                      description: |-
                        HealthCheck judges the objects of one kind with CEL expressions, in which
                        `self` is the object.
                      properties:
                        group:
                          description: group is the kind's API group, such as cert-manager.io.
                          maxLength: 253
                          type: string
                        healthy:
                          description: healthy is true of an object that is serving.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        kind:
                          description: kind is the kind to judge, such as Certificate.
                          maxLength: 63
                          minLength: 1
                          type: string
                        progressing:
                          description: progressing is true of an object that is still
                            changing.
                          maxLength: 4096
                          type: string
                      required:
                      - healthy
                      - kind
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  manifests:
                    description: manifests is the digest of stored YAML documents,
                      installed as they are.
                    maxLength: 71
                    type: string
                  patches:
                    description: patches change the rendered objects, in order, for
                      charts that lack a value.
                    items:
                      description: Patch changes rendered objects before they are
                        applied.
                      properties:
                        patch:
                          description: patch is a strategic merge patch or a JSON
                            patch, written as YAML.
                          maxLength: 65536
                          minLength: 1
                          type: string
                        target:
                          description: |-
                            target picks the objects. A strategic merge patch that names its own
                            object needs none.
                          properties:
                            group:
                              description: group is the API group, such as apps.
                              maxLength: 253
                              type: string
                            kind:
                              description: kind is the kind, such as Deployment.
                              maxLength: 63
                              type: string
                            name:
                              description: name is the object's name.
                              maxLength: 253
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  recreate:
                    description: |-
                      recreate picks the objects that are deleted and created again when a change to
                      them is refused as immutable. A StatefulSet keeps its pods and claims, and an
                      object that holds data is never deleted.
                    items:
                      description: ObjectSelector picks objects of a release. A field
                        left out matches all.
                      properties:
                        group:
                          description: group is the API group, such as apps.
                          maxLength: 253
                          type: string
                        kind:
                          description: kind is the kind, such as Deployment.
                          maxLength: 63
                          type: string
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  releaseName:
                    description: releaseName is the name of the Helm release.
                    maxLength: 53
                    minLength: 1
                    type: string
                  restartedAt:
                    description: |-
                      restartedAt is when someone last asked for new pods. A later time than status.restart.at
                      rolls the release's Deployments, StatefulSets and DaemonSets. An earlier one does not.
                    format: date-time
                    type: string
                  timeout:
                    description: timeout limits each hook. The default is 5m.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                required:
                - releaseName
                type: object
              remove:
                description: |-
                  remove uninstalls the workload and then deletes this object. Nothing else
                  does: deleting this object leaves the workload running.
                properties:
                  deleteData:
                    description: |-
                      deleteData also deletes the installation's data: volumes and their claims, snapshots, CRDs,
                      Namespaces, the objects that own any of those, NATS streams, and all of an operator's resources.
                    type: boolean
                type: object
              resources:
                description: resources are created in order, each once the one before
                  is complete.
                items:
                  description: Resource names an object, and says what is expected
                    of it.
                  properties:
                    apiVersion:
                      description: apiVersion is the object's.
                      maxLength: 317
                      type: string
                    health:
                      description: health replaces the usual check of the object's
                        kind.
                      properties:
                        failed:
                          description: failed is true of an object that waiting will
                            not help.
                          maxLength: 4096
                          type: string
                        healthy:
                          description: healthy is true of an object that is serving.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        message:
                          description: message gives the object's own words for why
                            it is not healthy. The default is self.status.message.
                          maxLength: 4096
                          type: string
                      required:
                      - healthy
                      type: object
                    keep:
                      description: |-
                        keep says what becomes of the object when the App is removed without deleteData, or stops listing it.
                        With true it stays. With false it is deleted, with any data that it holds, unless it is itself a volume,
                        claim, snapshot, CRD or Namespace. Without keep it is never deleted, and it blocks the App's removal.
                      type: boolean
                    kind:
                      description: kind is the object's.
                      maxLength: 63
                      type: string
                    name:
                      description: name is the object's.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is the object's. For a cluster-scoped
                        kind it is only that of its Secret.
                      maxLength: 63
                      type: string
                    outputs:
                      additionalProperties:
                        type: string
                      description: outputs are published to the hub. Each is a CEL
                        expression in which `self` is the object.
                      maxProperties: 16
                      type: object
                    secret:
                      description: secret names a Secret, in the object's namespace,
                        that must exist before the resource is complete.
                      maxLength: 1024
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  - namespace
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              revision:
                description: revision is the number of the AppRevision.
                format: int64
                type: integer
              revisionDigest:
                description: revisionDigest is the digest of the AppRevision.
                maxLength: 71
                type: string
              rollback:
                description: |-
                  rollback is true if the hub is putting an earlier revision back on this cluster: by an automatic rollback, by
                  `pennant rollout undo`, or by a pin to an older revision. The agent then runs a chart's pre-rollback and
                  post-rollback hooks instead of its upgrade hooks, as `helm rollback` does.
                type: boolean
              rollout:
                description: rollout is what the App's rollout asks of this cluster.
                  It is absent if the App has none.
                properties:
                  checks:
                    description: checks must pass before new content is ready, and
                      through its soak.
                    items:
                      description: Check proves that new content works. The agent
                        runs it once the content's objects are ready.
                      properties:
                        helmTest:
                          description: helmTest runs the chart's tests, as `helm test`
                            does. Write it as {}.
                          type: object
                        http:
                          description: http sends a GET request to a Service.
                          properties:
                            namespace:
                              description: namespace is the Service's. The default
                                is the App's target namespace. A team's grant must
                                cover it.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: 'must be a namespace name: lower-case letters,
                                  digits and hyphens'
                                rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                            params:
                              additionalProperties:
                                type: string
                              description: params are the request's query parameters.
                                The agent encodes them.
                              maxProperties: 8
                              type: object
                            path:
                              description: path is the request's path. The default
                                is /.
                              maxLength: 1024
                              type: string
                              x-kubernetes-validations:
                              - message: must start with /
                                rule: self.startsWith('/')
                            port:
                              description: port is one of the Service's ports.
                              format: int32
                              maximum: 65535
                              minimum: 1
                              type: integer
                            scheme:
                              description: scheme is HTTP (the default) or HTTPS.
                                As in a pod's probes, the certificate is not verified.
                              enum:
                              - HTTP
                              - HTTPS
                              type: string
                            service:
                              description: service is the name of a Service that has
                                a selector.
                              maxLength: 63
                              type: string
                              x-kubernetes-validations:
                              - message: must be the name of a Service, with no dots;
                                  set namespace for one in another namespace
                                rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          required:
                          - port
                          - service
                          type: object
                        inconclusive:
                          description: inconclusive is a CEL expression that is true
                            of a response that is neither a pass nor a failure.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        interval:
                          description: interval is the time from the end of one run
                            to the start of the next. The default is 10s.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                        name:
                          description: name names the check in messages.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be lower-case letters, digits and hyphens
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        passed:
                          description: |-
                            passed is a CEL expression that is true of a good response. It can read self.status, self.body
                            and self.json. The default is that the status is from 200 to 299.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of helmTest and http
                        rule: has(self.helmTest) != has(self.http)
                      - message: passed and inconclusive apply only to http; remove
                          them
                        rule: has(self.http) || !has(self.passed) && !has(self.inconclusive)
                      - fieldPath: .interval
                        message: must be 1s or more
                        rule: '!has(self.interval) || duration(self.interval) >= duration(''1s'')'
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  revert:
                    description: 'revert puts every change on trial: if it fails before
                      its soak is over, the agent puts the last good content back.'
                    type: boolean
                  revertIfCutOff:
                    description: revertIfCutOff also fails a trial if the agent cannot
                      make a new connection to the hub for this long after the change.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  soak:
                    description: soak is how long new content must then stay healthy.
                      It is that of the cluster's stage.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  timeout:
                    description: timeout is how long new content has to become ready.
                      The default is 10m.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                type: object
              secrets:
                description: secrets is the digest of the stored Secrets to copy into
                  the target namespace.
                maxLength: 71
                type: string
              secretsSerial:
                description: secretsSerial rises with every change to the Secrets
                  that the App copies to this cluster.
                format: int64
                type: integer
              serial:
                description: serial rises with every new target of the App, and when
                  the same target is sent again, as after a failed hook or a revert.
                format: int64
                type: integer
              subscription:
                description: subscription installs the operator with OLM.
                properties:
                  allNamespaces:
                    description: allNamespaces has the operator watch every namespace,
                      and not just the target namespace.
                    type: boolean
                  channel:
                    description: channel is the package's channel. The default is
                      the package's own.
                    maxLength: 253
                    type: string
                  csv:
                    description: |-
                      csv names the wanted ClusterServiceVersion, such as cloud-resources.v1.1.4. No
                      install plan for another version is approved.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  package:
                    description: package is the package's name in the catalog, and
                      the Subscription's. It cannot be changed.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  source:
                    description: source names the CatalogSource, which must exist.
                    maxLength: 253
                    minLength: 1
                    type: string
                  sourceNamespace:
                    description: sourceNamespace is the CatalogSource's namespace,
                      such as olm or openshift-marketplace.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - csv
                - package
                - source
                - sourceNamespace
                type: object
              targetNamespace:
                description: targetNamespace receives the workload. It is created
                  if absent.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              teardown:
                description: teardown lists kinds, as Kind.group, in the order to
                  delete them.
                items:
                  maxLength: 317
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              values:
                description: values is the digest of the release's stored values,
                  a JSON object.
                maxLength: 71
                type: string
            required:
            - app
            - operatorNamespace
            - targetNamespace
            type: object
            x-kubernetes-validations:
            - message: set exactly one of release and subscription
              rule: has(self.release) != has(self.subscription)
            - message: resources and objects go together
              rule: has(self.resources) == has(self.objects)
          status:
            default:
              observedGeneration: -1
            description: OperatorStatus is the state of an operator and its resources.
            properties:
              checks:
                description: checks is how far the rollout's checks have got. It is
                  absent if the content was installed without any.
                properties:
                  complete:
                    description: complete is true once every check has passed and
                      the soak is over. No check runs again until the content changes.
                    type: boolean
                  results:
                    description: results has an entry for each check.
                    items:
                      description: CheckResult is what the runs of one check add up
                        to.
                      properties:
                        digest:
                          description: digest identifies the check as it was run.
                            A check that is edited starts again.
                          type: string
                        message:
                          description: message says why the check has not passed.
                            It never quotes a response.
                          type: string
                        name:
                          description: name is the check's name.
                          type: string
                        serial:
                          description: serial is the installation's serial when the
                            check failed. A higher one starts it again.
                          format: int64
                          type: integer
                        state:
                          description: state is Pending, Passed or Failed.
                          enum:
                          - Pending
                          - Passed
                          - Failed
                          type: string
                        streak:
                          description: 'streak counts the latest runs in a row that
                            went against the state: failures, or passes if the state
                            is Failed.'
                          format: int32
                          type: integer
                      required:
                      - digest
                      - name
                      - state
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              completed:
                description: |-
                  completed is the digest of the last content that got through every step.
                  Trouble after that is a matter of health.
                type: string
              conditions:
                description: conditions are Installed, Healthy and Progressing.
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
              digest:
                description: |-
                  digest identifies the content that the conditions describe, so that a verdict
                  on earlier content never vouches for newer content.
                type: string
              jobs:
                description: jobs are the resources that are Jobs with ttlSecondsAfterFinished,
                  whose outcomes must outlast them.
                items:
                  description: JobRun is what is remembered of a Job that Kubernetes
                    deletes once it has finished.
                  properties:
                    digest:
                      description: digest covers the Job's spec and annotations in
                        the manifest. A Job with another digest is run anew.
                      type: string
                    message:
                      description: message says why the Job failed.
                      type: string
                    name:
                      description: name is the Job's name.
                      type: string
                    namespace:
                      description: namespace is the Job's namespace.
                      type: string
                    outcome:
                      description: |-
                        outcome is Pending until the Job is seen, then Running, then Succeeded or Failed.
                        It is Unknown if the Job went and nothing says how it ended.
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      - Unknown
                      type: string
                    uid:
                      description: uid is the Job's UID, if the agent read the Job
                        before it went.
                      type: string
                  required:
                  - digest
                  - name
                  - namespace
                  - outcome
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              kinds:
                description: kinds are those of every resource so far, so that one
                  that left the spec is still found.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              lastGood:
                description: lastGood is the latest content that passed its trial,
                  or that became ready without one.
                properties:
                  digest:
                    description: digest identifies the content.
                    type: string
                  failing:
                    description: failing is true if the content was failing when it
                      last ran. The next change then has its whole timeout to become
                      healthy.
                    type: boolean
                  laterSecrets:
                    description: |-
                      laterSecrets is the digest of copied Secrets that the content has since run with, while an upgrade waited for its window.
                      A failure is no longer blamed on them.
                    type: string
                  revision:
                    description: revision is the number of its AppRevision.
                    format: int64
                    type: integer
                  spec:
                    description: spec is the spec that had the content. The blobs
                      that it names are kept, those of its copied Secrets included.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - digest
                - spec
                type: object
              observedGeneration:
                description: observedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              outputs:
                additionalProperties:
                  type: string
                description: outputs are facts that others need, such as a URL.
                type: object
              phase:
                description: 'phase sums up the conditions: InProgress, AwaitingOperator,
                  AwaitingComponents, Completed or Failed.'
                type: string
              removalStarted:
                description: removalStarted is true once the gate has let spec.remove
                  begin. The removal then goes on, even if the gate closes.
                type: boolean
              started:
                description: started is the digest of the last content that its dependencies
                  and windows let through.
                type: string
              trial:
                description: trial is set while the spec's content is on trial. If
                  that fails, it stays, and the rest of the status describes lastGood.
                properties:
                  appUID:
                    description: appUID is the UID of the App that asked for the content.
                    type: string
                  cause:
                    description: cause says why the last good content was put back.
                    type: string
                  digest:
                    description: digest identifies the content on trial.
                    type: string
                  elapsed:
                    description: elapsed is how long the agent has watched this phase.
                      Time during which the agent did not run does not count.
                    type: string
                  hub:
                    description: hub is set while the trial needs new connections
                      to the hub to succeed.
                    properties:
                      answered:
                        description: answered is true if the latest connection in
                          this phase succeeded.
                        type: boolean
                      error:
                        description: error is that of the first connection that has
                          failed since then.
                        type: string
                      unanswered:
                        description: unanswered is how long it has been since one
                          succeeded.
                        type: string
                    type: object
                  phase:
                    description: |-
                      phase is Applying until the content is ready, and then Soaking. After a failure it is Reverted, or CutOff and then Retrying.
                      It is Waiting while only its Secrets have been copied, and the rest waits for a window.
                    enum:
                    - Waiting
                    - Applying
                    - Soaking
                    - CutOff
                    - Retrying
                    - Reverted
                    type: string
                  retried:
                    description: retried is true for the second try of a change that
                      cut the cluster off.
                    type: boolean
                  serial:
                    description: serial is the App's serial. Content that was undone
                      is tried again only under a higher one.
                    format: int64
                    type: integer
                required:
                - digest
                - phase
                type: object
              versions:
                description: versions are those of what is running.
                properties:
                  app:
                    description: app is the version of the software itself.
                    type: string
                  chart:
                    description: chart is the chart's version.
                    type: string
                  release:
                    description: release is the revision of the Helm release.
                    format: int64
                    type: integer
                  revision:
                    description: revision is the number of the AppRevision that the
                      agent has gone back to. It is set only after a revert.
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
