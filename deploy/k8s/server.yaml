# The console and the webhooks. It also runs the workflows and their short steps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rootcase-server
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: rootcase, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rootcase, app.kubernetes.io/component: server}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 150  # Longer than ROOTCASE_SHUTDOWN_SECONDS.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rootcase
          image: rootcase
          args: [rootcase, serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - configMapRef: {name: rootcase}
            - secretRef: {name: rootcase}
          env:
            - {name: ROOTCASE_WORKER_QUEUES, value: "main"}
            # Named, so that a pod without it does not start, and never keeps cases of its own.
            - name: ROOTCASE_STORE_URL
              valueFrom:
                secretKeyRef: {name: rootcase, key: ROOTCASE_STORE_URL}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # Until the Service has stopped sending requests here.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: project, mountPath: /project, readOnly: true}
            - {name: home, mountPath: /var/lib/rootcase}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: project
          persistentVolumeClaim: {claimName: rootcase-project, readOnly: true}
        - name: home
          emptyDir: {sizeLimit: 1Gi}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rootcase
spec:
  selector: {app.kubernetes.io/name: rootcase, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rootcase-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rootcase, app.kubernetes.io/component: server}
