---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusters.fleet.pennant.dev
spec:
  group: fleet.pennant.dev
  names:
    categories:
    - pennant
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Connected")].status
      name: Connected
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastSeen
      name: Last seen
      type: date
    - jsonPath: .status.facts.kubernetesVersion
      name: Kubernetes
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.agentVersion
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Cluster is a member of the fleet. It may be created before it joins. Deleting
          it revokes its agent at once, and leaves its workloads running.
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
            description: ClusterSpec is what the hub knows of a cluster. An agent
              cannot change it.
            properties:
              cordons:
                description: cordons stop upgrades, removals and drift repair on this
                  cluster.
                items:
                  description: Cordon stops upgrades, removals and drift repair on
                    a cluster.
                  properties:
                    app:
                      description: app is the App, as namespace/name. Without it,
                        every App is cordoned.
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: must name an App as namespace/name, such as default/web
                        rule: self.matches('^[-a-z0-9]+/[-.a-z0-9]+$')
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
                maxItems: 250
                type: array
                x-kubernetes-list-type: atomic
              decommission:
                description: decommission takes every App off this cluster, each by
                  its own removal policy.
                properties:
                  deleteData:
                    description: deleteData deletes every App's data, whatever its
                      own spec.removal.deleteData.
                    type: boolean
                type: object
              heartbeat:
                description: |-
                  heartbeat replaces the hub's interval, for metered links. Three missed
                  beats make the cluster silent.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be between 1s and 24h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              identity:
                description: identity is written at enrolment. It is in the spec so
                  that backups keep it.
                properties:
                  candidate:
                    description: |-
                      candidate has enrolled with a token that needs approval. It is not let in
                      until `pennant accept` makes it the identity.
                    properties:
                      clusterUID:
                        description: clusterUID is what it says is the UID of its
                          kube-system namespace.
                        maxLength: 64
                        type: string
                      key:
                        description: key is the public half of its nkey.
                        maxLength: 56
                        type: string
                      token:
                        description: token is the name of the JoinToken that it used.
                        maxLength: 253
                        type: string
                    required:
                    - clusterUID
                    - key
                    - token
                    type: object
                  clusterUID:
                    description: |-
                      clusterUID is the UID of the cluster's kube-system namespace. It outlives a
                      revoked key, and keeps the name from any other cluster.
                    maxLength: 64
                    type: string
                  key:
                    description: key is the public half of the agent's nkey. Without
                      one, no agent is let in.
                    maxLength: 56
                    type: string
                  revokedKey:
                    description: |-
                      revokedKey is the key that `pennant revoke` took away. No token enrols it
                      again, so an agent that is given one makes another key.
                    maxLength: 56
                    type: string
                type: object
              link:
                description: link limits the images that the hub sends to this cluster.
                  It never delays anything else.
                properties:
                  monthlyBudget:
                    anyOf:
                    - type: integer
                    - type: string
                    description: monthlyBudget is the most bytes of images that are
                      sent in one calendar month, such as 2Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of bytes, such as 500Mi or 2Gi
                      rule: 'type(self) == int ? self >= 0 : !self.startsWith(''-'')
                        && !self.endsWith(''m'')'
                  rate:
                    description: rate is the most that images may take of the link
                      in a second, such as 512kbit or 20Mbit.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a whole number of kbit, Mbit or Gbit, such
                        as 512kbit
                      rule: self.matches('^[1-9][0-9]{0,5}[kMG]bit$')
                  windows:
                    description: windows, if there are any, are the only times at
                      which images are sent. Those of a rollback do not wait.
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
              pins:
                description: pins keep Apps at one revision on this cluster.
                items:
                  description: Pin keeps an App at one revision on a cluster.
                  properties:
                    app:
                      description: app is the App, as namespace/name.
                      maxLength: 317
                      type: string
                      x-kubernetes-validations:
                      - message: must name an App as namespace/name, such as default/web
                        rule: self.matches('^[-a-z0-9]+/[-.a-z0-9]+$')
                    reason:
                      description: reason is shown wherever the pin is.
                      maxLength: 256
                      type: string
                    revision:
                      description: revision is the number of the AppRevision to run.
                      format: int64
                      minimum: 1
                      type: integer
                  required:
                  - app
                  - revision
                  type: object
                maxItems: 250
                type: array
                x-kubernetes-list-map-keys:
                - app
                x-kubernetes-list-type: map
              timeZone:
                description: timeZone, such as Europe/Lisbon, is that of the windows
                  of Apps, Calendars and link. The default is UTC.
                maxLength: 64
                type: string
              values:
                description: values are this site's own facts, for expressions to
                  read as cluster.values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            default:
              observedGeneration: -1
            description: ClusterStatus is the last known state of a cluster.
            properties:
              agentFeatures:
                description: agentFeatures are what that agent can do and older ones
                  cannot.
                items:
                  description: |-
                    Feature is something that not every agent can do. An agent ignores what it does not know in an
                    assignment, so the hub checks for the feature before it relies on such a field.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              agentVersion:
                description: agentVersion is the version of the cluster's agent.
                type: string
              ancestor:
                description: ancestor is set on a Cluster that `pennant restore` made.
                properties:
                  edits:
                    description: edits is how many times the spec had changed when
                      the backup was taken.
                    format: int64
                    type: integer
                  uid:
                    description: uid is the one that agents know it by.
                    maxLength: 64
                    type: string
                required:
                - uid
                type: object
              apps:
                description: |-
                  apps has one entry for each App that the cluster runs or should run. While
                  the cluster is out of reach, they are its last known state.
                items:
                  description: ClusterApp is one App on one cluster.
                  properties:
                    appUID:
                      description: appUID is the UID of the App. Serials compare only
                        within one UID.
                      maxLength: 64
                      type: string
                    attempt:
                      description: attempt is set while the cluster takes part in
                        a staged rollout.
                      properties:
                        serial:
                          description: serial is that of the rollout, or for an input
                            change, that of the rollout's inputs.
                          format: int64
                          type: integer
                        since:
                          description: |-
                            since is when the timeout began. It is absent while the cluster is out of
                            reach, and begins again when waiting changes.
                          format: date-time
                          type: string
                        succeeded:
                          description: succeeded is true once the cluster has been
                            ready on the target.
                          type: boolean
                        unstaged:
                          description: unstaged is true if the cluster was staging
                            other content until its turn, and so stages the target
                            during it.
                          type: boolean
                        waiting:
                          description: waiting is true while the cluster waits for
                            a window, a dependency, a Secret, a confirmation or its
                            images.
                          type: boolean
                        wasFailing:
                          description: wasFailing is true if the cluster was in trouble
                            before its turn. Its failure does not count.
                          type: boolean
                      required:
                      - serial
                      type: object
                    calendarsSerial:
                      description: calendarsSerial rises with every change to the
                        Calendars that bind this cluster. It is absent if none does.
                      format: int64
                      type: integer
                    claim:
                      description: |-
                        claim records that an App selected this cluster. Only what was claimed is
                        ever removed.
                      properties:
                        appUID:
                          description: appUID is the UID of the App.
                          type: string
                        departure:
                          description: departure is set from when the App stops selecting
                            the cluster until its removal is ordered.
                          properties:
                            cause:
                              description: cause is what changed.
                              type: string
                            counted:
                              description: counted is true once the hub has counted
                                the Apps that a Cluster's edit takes from it.
                              type: boolean
                            unconfirmed:
                              description: unconfirmed is true if the removal needs
                                confirmation, however few clusters the App leaves.
                              type: boolean
                          required:
                          - cause
                          type: object
                        generation:
                          description: generation is the App's when it selected the
                            cluster.
                          format: int64
                          type: integer
                        removal:
                          description: |-
                            removal is set once the App has left. It outlives the App, so that a silent
                            cluster carries it out on its return.
                          properties:
                            clusterSerial:
                              description: clusterSerial is the highest serial of
                                the Cluster that it covers.
                              format: int64
                              type: integer
                            deleteData:
                              description: deleteData is the App's spec.removal.deleteData
                                at the time.
                              type: boolean
                            generation:
                              description: generation is the App's when it left. The
                                removal covers no later claim.
                              format: int64
                              type: integer
                            keep:
                              additionalProperties:
                                type: boolean
                              description: keep is what the App said at the time of
                                an operator's resources, by Kind.group/namespace/name.
                              type: object
                            serial:
                              description: serial is the highest serial that the removal
                                covers.
                              format: int64
                              type: integer
                            windows:
                              description: windows are the App's spec.rollout.windows
                                at the time.
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        replaces:
                          description: replaces lists earlier Apps of this name whose
                            content the claim also covers.
                          items:
                            description: |-
                              UID is a type that holds unique ID values, including UUIDs.  Because we
                              don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                              intent and helps make sure that UIDs and names do not get conflated.
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        selector:
                          description: selector is the digest of the App's spec.clusters
                            when that last matched the cluster.
                          type: string
                      required:
                      - appUID
                      type: object
                    claimedAt:
                      description: claimedAt is the App's generation when it selected
                        this cluster, or when its selector or windows last changed.
                      format: int64
                      type: integer
                    clusterSerial:
                      description: clusterSerial rises with every change to the Cluster's
                        labels, values, pins, time zone or decommission.
                      format: int64
                      type: integer
                    cordonedAt:
                      description: cordonedAt is the Cluster's generation when the
                        hub sent its cordon. It is absent if there is none.
                      format: int64
                      type: integer
                    digest:
                      description: digest identifies the content as rendered for this
                        cluster.
                      maxLength: 71
                      type: string
                    expedited:
                      description: expedited is the last request to expedite that
                        the cluster has carried out. Later changes wait again.
                      type: string
                    healthy:
                      description: healthy is the status of the Healthy condition.
                      type: string
                    heldBy:
                      description: heldBy says what sets this cluster aside from the
                        App's rollout and readiness.
                      type: string
                    inputChange:
                      description: inputChange is set while the cluster waits for,
                        or tries, new content that comes with no new revision.
                      properties:
                        attempt:
                          description: attempt is set once the cluster may take the
                            change. Its serial is that of status.rollout.inputs.
                          properties:
                            serial:
                              description: serial is that of the rollout, or for an
                                input change, that of the rollout's inputs.
                              format: int64
                              type: integer
                            since:
                              description: |-
                                since is when the timeout began. It is absent while the cluster is out of
                                reach, and begins again when waiting changes.
                              format: date-time
                              type: string
                            succeeded:
                              description: succeeded is true once the cluster has
                                been ready on the target.
                              type: boolean
                            unstaged:
                              description: unstaged is true if the cluster was staging
                                other content until its turn, and so stages the target
                                during it.
                              type: boolean
                            waiting:
                              description: waiting is true while the cluster waits
                                for a window, a dependency, a Secret, a confirmation
                                or its images.
                              type: boolean
                            wasFailing:
                              description: wasFailing is true if the cluster was in
                                trouble before its turn. Its failure does not count.
                              type: boolean
                          required:
                          - serial
                          type: object
                        digest:
                          description: digest identifies the new content, apart from
                            the data of immediate Secrets.
                          type: string
                        queuedAt:
                          description: queuedAt is the App's status.rollout.inputs.serial
                            at the time of the change.
                          format: int64
                          type: integer
                        state:
                          description: state is Pending until the cluster has the
                            new content, and then Progressing, Ready or Failed.
                          type: string
                        wasFailing:
                          description: wasFailing is true if the cluster was in trouble
                            before the change. Its failure does not count.
                          type: boolean
                      required:
                      - digest
                      - state
                      type: object
                    installed:
                      description: installed is the status of the Installed condition.
                      type: string
                    message:
                      description: message explains the reason.
                      type: string
                    name:
                      description: name is the App's name.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace is the App's namespace on the hub.
                      maxLength: 63
                      type: string
                    outputs:
                      additionalProperties:
                        type: string
                      description: outputs are facts that others need, such as a URL.
                      type: object
                    parts:
                      description: parts tells which input changes need not wait.
                      properties:
                        grant:
                          description: grant identifies a team's grant. A change of
                            it is sent at once, so that a team cannot keep rights
                            by stalling its App.
                          type: string
                        withoutImmediate:
                          description: |-
                            withoutImmediate identifies all but the data of immediate Secrets, if there are any.
                            While it stays the same, changes are sent at once.
                          type: string
                        withoutSecrets:
                          description: withoutSecrets identifies all but the copied
                            Secrets, if the hub delivers the images. While it stays
                            the same, so do they.
                          type: string
                      type: object
                    pinned:
                      description: pinned is true if the revision comes from a pin,
                        and not from the App's rollout.
                      type: boolean
                    progressing:
                      description: progressing is the status of the Progressing condition.
                      type: string
                    reason:
                      description: reason names what most needs attention, if anything.
                      type: string
                    revision:
                      description: revision is the number of the AppRevision.
                      format: int64
                      type: integer
                    revisionDigest:
                      description: revisionDigest is the digest of the AppRevision.
                      maxLength: 71
                      type: string
                    secrets:
                      description: secrets tracks the Secrets that the App copies
                        to this cluster.
                      properties:
                        digest:
                          description: digest identifies their names and data.
                          type: string
                        serial:
                          description: serial rises whenever the digest changes.
                          format: int64
                          type: integer
                      type: object
                    secretsSerial:
                      description: secretsSerial rises with every change to the Secrets
                        that the App copies to this cluster.
                      format: int64
                      type: integer
                    serial:
                      description: serial rises with every new target of the App,
                        and when the same target is sent again, as after a failed
                        hook or a revert.
                      format: int64
                      type: integer
                    staging:
                      description: staging is set from when the cluster needs the
                        images of the rollout's target until it has installed that
                        revision.
                      properties:
                        message:
                          description: message says what is being pulled, or what
                            failed. With Staged, it is a warning.
                          type: string
                        request:
                          description: request identifies the request that the state
                            describes.
                          type: string
                        revision:
                          description: revision is the one that is being staged.
                          format: int64
                          type: integer
                        state:
                          description: state is Pulling, Staged or Failed. In a Cluster's
                            status it is Waiting until the cluster may start.
                          type: string
                      type: object
                    state:
                      description: state is the hub's verdict on what the cluster
                        last reported.
                      type: string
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
                          description: revision is the number of the AppRevision that
                            the agent has gone back to. It is set only after a revert.
                          format: int64
                          type: integer
                      type: object
                  required:
                  - name
                  - namespace
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              calendars:
                description: calendars are the Calendars that bind the cluster.
                properties:
                  items:
                    description: items are the Calendars, by name.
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
                  serial:
                    description: serial rises whenever the items change. It is the
                      time of the change, in seconds since 1970.
                    format: int64
                    type: integer
                type: object
              clockSkew:
                description: |-
                  clockSkew is how far the agent's clock is ahead of the hub's, to the minute. It is
                  negative for one that is behind, and absent while they are within a minute.
                type: string
              conditions:
                description: conditions are Connected, APIAvailable, Bootstrapped
                  and Ready.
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
              endpoint:
                description: endpoint is what the agent has stored of the hub's addresses
                  and CAs.
                properties:
                  digest:
                    description: digest identifies the addresses and CAs. `pennant
                      endpoint` compares it with the hub's.
                    type: string
                  ownAddresses:
                    description: ownAddresses is true if the agent dials the hubAddresses
                      of its chart, and not the hub's.
                    type: boolean
                type: object
              facts:
                description: facts are what the agent says of its cluster.
                properties:
                  architectures:
                    description: architectures are those of the nodes, such as amd64,
                      sorted.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  kubernetesVersion:
                    description: kubernetesVersion is the API server's version, such
                      as v1.34.3.
                    type: string
                  nodes:
                    description: nodes is the number of nodes.
                    format: int32
                    type: integer
                type: object
              inputs:
                description: inputs is the digest of what serial was given for.
                type: string
              lastSeen:
                description: |-
                  lastSeen is when a silent cluster was last heard. It is absent while connected. If the cluster
                  went silent while no hub ran, it is the latest time that the hub can be sure of.
                format: date-time
                type: string
              observedGeneration:
                description: observedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              removal:
                description: removal is the state of the guard on taking many Apps
                  off the cluster.
                properties:
                  confirmed:
                    description: confirmed is the last confirmation that was acted
                      on.
                    type: string
                  lastAt:
                    description: lastAt is when the last of them was taken.
                    format: date-time
                    type: string
                  recent:
                    description: recent lists the Apps that edits of the Cluster have
                      taken from it in quick succession, as namespace/name.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              serial:
                description: |-
                  serial rises with every change to the labels, values, pins, time zone or decommission.
                  Agents store it, so that a hub restored from a backup does not undo those changes.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must be a DNS label: at most 63 characters, and
            no dots'
          rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
