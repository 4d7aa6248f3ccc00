apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  index.html: {{ .Values.greeting | quote }}
---
# Any new render changes this Secret.
apiVersion: v1
kind: Secret
metadata: {name: session-key}
data:
  key: {{ randAlphaNum 16 | b64enc }}
---
apiVersion: example.com/v1
kind: Till
metadata: {name: front}
spec: {lanes: 2}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  selector: {app: shop}
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: shop:1
          # The API server stores these quantities in another form.
          resources:
            requests: {cpu: 0.1, memory: 1024Mi}
          envFrom:
            - secretRef: {name: till}
