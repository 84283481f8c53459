# Two daemons with a GPU each, behind the balancer, at the Service `tensord`. docs/deployment.md has the steps.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensord
spec:
  replicas: 2 # the balancer's args list each one
  serviceName: tensord-daemons
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: tensord}
  template:
    metadata:
      labels: {app: tensord}
    spec:
      terminationGracePeriodSeconds: 600 # to finish requests and save the sessions
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with TENSORD_
      securityContext:
        runAsNonRoot: true
        fsGroup: 8642
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tensord
          image: tensord
          args: [--keys-file, /etc/tensord/keys, --log-format, json]
          ports:
            - {name: http, containerPort: 8642}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
          # /healthz answers while sessions are restored, so only opening the device needs patience.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tensord}
            - {name: cache, mountPath: /var/cache/tensord}
            - {name: keys, mountPath: /etc/tensord, readOnly: true}
      volumes:
        - name: cache
          emptyDir: {}
        - name: keys
          secret: {secretName: tensord-keys}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 160Gi} # twice an 80 GiB GPU, as a save is written beside the last one
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-daemons
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the balancer checks readiness itself, sooner than DNS would tell it
  selector: {app: tensord}
  ports:
    - {name: http, port: 8642}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord-balancer
spec:
  replicas: 2
  strategy: {type: Recreate} # balancers with different lists would disagree on where a session lives
  selector:
    matchLabels: {app: tensord-balancer}
  template:
    metadata:
      labels: {app: tensord-balancer}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: balancer
          image: tensord-balancer
          args:
            - --listen=0.0.0.0:8642
            - tensord-0.tensord-daemons.$(NAMESPACE).svc.cluster.local:8642
            - tensord-1.tensord-daemons.$(NAMESPACE).svc.cluster.local:8642
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: http, containerPort: 8642}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: http}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: tensord
spec:
  selector: {app: tensord-balancer}
  ports:
    - {name: http, port: 8642}
