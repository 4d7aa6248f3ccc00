---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nats.agent.pennant.dev
spec:
  group: agent.pennant.dev
  names:
    categories:
    - pennant
    kind: NATS
    listKind: NATSList
    plural: nats
    singular: nats
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetNamespace
      name: Target
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.outputs.url
      name: URL
      type: string
    - jsonPath: .status.trial.phase
      name: Trial
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NATS is a NATS cluster that the agent keeps running.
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
            description: NATSSpec is a NATS cluster and where to run it.
            properties:
              allowEmpty:
                description: |-
                  allowEmpty is true if someone has confirmed that this revision may leave the release with no objects, with
                  `pennant rollout confirm APP` or with --yes on `pennant apply`.
                type: boolean
              annotations:
                additionalProperties:
                  type: string
                description: annotations are added to the cluster's objects and pods.
                maxProperties: 32
                type: object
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
              auth:
                description: auth says how clients log in. By default they use a generated
                  login, from the Secret NAME-client.
                properties:
                  none:
                    description: |-
                      none lets every client in without a login, if true. If false, it requires a login even on a cluster that
                      Pennant 0.1.0 made without one.
                    type: boolean
                  secretName:
                    description: |-
                      secretName replaces the generated login with the users in a Secret of the target namespace. The Secret
                      has the keys username and password, or else a key for each user that holds the user's password.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'set either secretName or none: true'
                  rule: '!has(self.secretName) || !has(self.none) || !self.none'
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
              domain:
                description: domain names this JetStream, so that it can be addressed
                  over a leaf link.
                maxLength: 256
                type: string
              extraConfig:
                description: |-
                  extraConfig is merged into the servers' configuration. It cannot replace
                  what Pennant sets.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              fileStorage:
                description: fileStorage is each server's volume.
                properties:
                  size:
                    description: |-
                      size is the size of the volume, of which streams may fill nine tenths. It
                      can grow if the class allows, and cannot shrink. The default is 1Gi.
                    maxLength: 12
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size such as 512Mi or 10Gi
                      rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')
                  storageClassName:
                    description: storageClassName cannot be changed. The default is
                      the cluster's default class.
                    maxLength: 253
                    type: string
                  syncInterval:
                    description: |-
                      syncInterval is how often writes are synced to disk. With the default, always, a message is on disk before it is
                      acknowledged. A duration such as 2m is faster, and a power cut can then lose that much of the acknowledged messages.
                    maxLength: 8
                    type: string
                    x-kubernetes-validations:
                    - message: must be always, or a duration in one unit such as 10s
                        or 2m
                      rule: self.matches('^(always|[1-9][0-9]{0,4}(ms|s|m|h))$')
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
              image:
                description: image is the server's image. The default is docker.io/library/nats:2.15.3-alpine.
                maxLength: 512
                type: string
              imagePullSecrets:
                description: imagePullSecrets name Secrets in the target namespace.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 8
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
              labels:
                additionalProperties:
                  type: string
                description: labels are added to the cluster's objects and pods.
                maxProperties: 32
                type: object
              leafNodes:
                description: leafNodes links this cluster with others.
                properties:
                  listener:
                    description: listener accepts links on port 7422, through the
                      Service NAME-leaf.
                    properties:
                      allowPlaintext:
                        description: allowPlaintext permits a NodePort or LoadBalancer
                          listener without tls, for a network that is encrypted already.
                        type: boolean
                      auth:
                        description: auth says who may link. A listener must have
                          it.
                        properties:
                          secretName:
                            description: |-
                              secretName names a Secret in the target namespace. It has the keys username
                              and password, or else a key for each user that holds the user's password.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - secretName
                        type: object
                      nodePort:
                        description: nodePort fixes the port on the nodes.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      serviceType:
                        description: serviceType is ClusterIP (the default), NodePort
                          or LoadBalancer.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                        type: string
                      tls:
                        description: tls makes links use TLS. A NodePort or LoadBalancer
                          listener must have it, unless allowPlaintext is true.
                        properties:
                          secretName:
                            description: |-
                              secretName names a Secret in the target namespace. To accept connections it
                              needs tls.crt and tls.key. For a remote it holds ca.crt, or that pair, or both.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - secretName
                        type: object
                    type: object
                  remotes:
                    description: remotes are the clusters that this one dials.
                    items:
                      description: NATSLeafRemote is another cluster's listener.
                      properties:
                        credentials:
                          description: credentials are what this cluster logs in with.
                          properties:
                            secretName:
                              description: |-
                                secretName names a Secret in the target namespace. It has the keys username
                                and password, or the key creds with a NATS credentials file.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - secretName
                          type: object
                        tls:
                          description: tls says which CA to trust, and which certificate
                            to show. The default is to trust the image's public CAs.
                          properties:
                            secretName:
                              description: |-
                                secretName names a Secret in the target namespace. To accept connections it
                                needs tls.crt and tls.key. For a remote it holds ca.crt, or that pair, or both.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - secretName
                          type: object
                        urls:
                          description: |-
                            urls are its addresses, such as tls://central.example.com:7422. If any starts with tls:// or wss://,
                            the link uses TLS or stays down.
                          items:
                            maxLength: 512
                            type: string
                          maxItems: 8
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - urls
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              logging:
                description: logging says how much the servers log.
                properties:
                  debug:
                    description: debug logs connections and elections in detail.
                    type: boolean
                  trace:
                    description: trace logs every message, with its content.
                    type: boolean
                type: object
              memoryStorage:
                description: memoryStorage is for streams that are kept in memory.
                properties:
                  enabled:
                    description: enabled allows streams in memory. The default is
                      true.
                    type: boolean
                  size:
                    description: |-
                      size is the most that they may take on one server. The default is 256Mi,
                      or half the memory limit if that is less.
                    maxLength: 12
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size such as 512Mi or 10Gi
                      rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')
                type: object
              name:
                description: name is the name of the StatefulSet and of the client
                  Service.
                maxLength: 52
                type: string
                x-kubernetes-validations:
                - message: the name of a NATS App must start with a letter, as a Service's
                    does
                  rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
              networkPolicy:
                description: |-
                  networkPolicy admits only the servers to the route port, and only the agent to the monitoring port.
                  The default is true.
                type: boolean
              pinned:
                description: pinned is true if the revision comes from a pin, and
                  not from the App's rollout.
                type: boolean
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
                description: resources are those of each server.
                properties:
                  limits:
                    description: limits default to none.
                    properties:
                      cpu:
                        description: cpu is a number of cores such as "2" or 500m.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a number of cores such as 0.5 or 500m
                          rule: self.matches('^[0-9]{1,6}(m|[.][0-9]{1,3})?$')
                      memory:
                        description: memory is a size such as 512Mi.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a size such as 512Mi or 10Gi
                          rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')
                    type: object
                  requests:
                    description: requests default to 20m of CPU and 64Mi of memory,
                      or to the limits if those are set.
                    properties:
                      cpu:
                        description: cpu is a number of cores such as "2" or 500m.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a number of cores such as 0.5 or 500m
                          rule: self.matches('^[0-9]{1,6}(m|[.][0-9]{1,3})?$')
                      memory:
                        description: memory is a size such as 512Mi.
                        maxLength: 12
                        type: string
                        x-kubernetes-validations:
                        - message: must be a size such as 512Mi or 10Gi
                          rule: self.matches('^[0-9]{1,6}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$')
                    type: object
                type: object
              restartedAt:
                description: restartedAt is when someone last asked for new pods.
                  A later time than the servers have restarts them. An earlier one
                  does not.
                format: date-time
                type: string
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
              scheduling:
                description: scheduling says where the servers may run.
                properties:
                  nodeAffinity:
                    description: nodeAffinity picks nodes by expressions.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          The scheduler will prefer to schedule pods to nodes that satisfy
                          the affinity expressions specified by this field, but it may choose
                          a node that violates one or more of the expressions. The node that is
                          most preferred is the one with the greatest sum of weights, i.e.
                          for each node that meets all of the scheduling requirements (resource
                          request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node matches the corresponding matchExpressions; the
                          node(s) with the highest sum are the most preferred.
                        items:
                          description: |-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the
                                corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                              x-kubernetes-map-type: atomic
                            weight:
                              description: Weight associated with matching the corresponding
                                nodeSelectorTerm, in the range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: |-
                          If the affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node.
                          If the affinity requirements specified by this field cease to be met
                          at some point during pod execution (e.g. due to an update), the system
                          may or may not try to eventually evict the pod from its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms.
                              The terms are ORed.
                            items:
                              description: |-
                                A null or empty node selector term matches no objects. The requirements of
                                them are ANDed.
                                The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements
                                    by node's labels.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchFields:
                                  description: A list of node selector requirements
                                    by node's fields.
                                  items:
                                    description: |-
                                      A node selector requirement is a selector that contains values, a key, and an operator
                                      that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector
                                          applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          Represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: |-
                                          An array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. If the operator is Gt or Lt, the values
                                          array must have a single element, which will be interpreted as an integer.
                                          This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                              x-kubernetes-map-type: atomic
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - nodeSelectorTerms
                        type: object
                        x-kubernetes-map-type: atomic
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector picks nodes by their labels.
                    maxProperties: 32
                    type: object
                  priorityClassName:
                    description: priorityClassName is the pods' PriorityClass.
                    maxLength: 253
                    type: string
                  tolerations:
                    description: tolerations let the servers run on tainted nodes.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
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
              secureRoutes:
                description: |-
                  secureRoutes moves a cluster that Pennant 0.1.0 made to routes with TLS and their own password. All its
                  servers restart together, once, and the move is not undone. Newer clusters always have such routes.
                type: boolean
              serial:
                description: serial rises with every new target of the App, and when
                  the same target is sent again, as after a failed hook or a revert.
                format: int64
                type: integer
              size:
                description: size is the number of servers, an odd one. The default
                  is 3.
                format: int32
                maximum: 31
                type: integer
                x-kubernetes-validations:
                - message: must be an odd number of servers, such as 1, 3 or 5
                  rule: self >= 1 && self % 2 == 1
              targetNamespace:
                description: targetNamespace receives the workload. It is created
                  if absent.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              tls:
                description: tls makes clients use TLS.
                properties:
                  secretName:
                    description: |-
                      secretName names a Secret in the target namespace. To accept connections it
                      needs tls.crt and tls.key. For a remote it holds ca.crt, or that pair, or both.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
            required:
            - app
            - name
            - targetNamespace
            type: object
          status:
            default:
              observedGeneration: -1
            description: NATSStatus is the state of a NATS cluster.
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
              removalStarted:
                description: removalStarted is true once the gate has let spec.remove
                  begin. The removal then goes on, even if the gate closes.
                type: boolean
              state:
                description: 'state sums up the conditions: Processing, Ready, Warning,
                  Error or Deleting.'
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
