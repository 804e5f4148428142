# Web servers that use what a deployment needs of a node, and a client for them.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: page}, data: {index.html: hello}}
- {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hush}}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}
- apiVersion: v1
  kind: Service
  metadata: {name: each}
  spec: {selector: {app: web}, clusterIP: None}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: web}
  spec:
    replicas: 2
    serviceName: each
    podManagementPolicy: Parallel
    selector: {matchLabels: {app: web}}
    volumeClaimTemplates:
    - metadata: {name: own}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    template:
      metadata: {labels: {app: web}}
      spec:
        securityContext: &pod
          {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
        containers:
        - name: web
          image: test/busybox:1
          command: [sh, -c, "echo started; httpd -p 8081 -h /page; exec httpd -f -p 8080 -h /page"]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {exec: {command: [nc, 127.0.0.1, "8080", -e, "true"]}, periodSeconds: 2}
          securityContext: &container
            {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: page, mountPath: /page}, {name: own, mountPath: /own}]
        volumes: [{name: page, configMap: {name: page}}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: client}
  spec:
    selector: {matchLabels: {app: client}}
    template:
      metadata: {labels: {app: client}}
      spec:
        securityContext: *pod
        terminationGracePeriodSeconds: 1
        containers:
        - name: client
          image: test/busybox:1
          command: [sleep, infinity]
          resources: {limits: {memory: 64Mi, cpu: 500m}}
          securityContext: *container
          volumeMounts:
          - {name: key, mountPath: /secret}
          - {name: scratch, mountPath: /scratch}
          - {name: given, mountPath: /given}
        volumes:
        - {name: key, secret: {secretName: key}}
        - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: given, persistentVolumeClaim: {claimName: given}}
