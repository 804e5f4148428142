# Made by avpc. Change the policy, not this file.
---
apiVersion: "v1"
kind: "PersistentVolumeClaim"
metadata:
  name: "shop-data"
spec:
  accessModes:
  - "ReadWriteOnce"
  resources:
    requests:
      storage: "1Gi"
# Made by avpc. Change the policy, not this file.
---
apiVersion: "networking.k8s.io/v1"
kind: "NetworkPolicy"
metadata:
  name: "shop-default.deny"
  labels:
    avpol.deployment: "shop"
spec:
  podSelector:
    matchLabels:
      avpol.deployment: "shop"
  policyTypes:
  - "Ingress"
  - "Egress"
---
apiVersion: "networking.k8s.io/v1"
kind: "NetworkPolicy"
metadata:
  name: "shop-box"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  podSelector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "box"
  policyTypes:
  - "Ingress"
  - "Egress"
  ingress:
  - from:
    - podSelector:
        matchLabels:
          avpol.deployment: "shop"
          avpol.container: "no"
    ports:
    - protocol: "TCP"
      port: 8710
---
apiVersion: "networking.k8s.io/v1"
kind: "NetworkPolicy"
metadata:
  name: "shop-db"
  labels:
    avpol.deployment: "shop"
    avpol.container: "db"
spec:
  podSelector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "db"
  policyTypes:
  - "Ingress"
  - "Egress"
  ingress:
  - from:
    - podSelector:
        matchLabels:
          avpol.deployment: "shop"
          avpol.container: "no"
    ports:
    - protocol: "TCP"
      port: 5432
  egress:
  - to:
    - podSelector:
        matchLabels:
          app: "db"
      namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: "data"
    ports:
    - protocol: "TCP"
      port: 5432
  - to:
    - ipBlock:
        cidr: "169.254.20.10/32"
    ports:
    - protocol: "UDP"
      port: 53
    - protocol: "TCP"
      port: 53
---
apiVersion: "networking.k8s.io/v1"
kind: "NetworkPolicy"
metadata:
  name: "shop-no"
  labels:
    avpol.deployment: "shop"
    avpol.container: "no"
spec:
  podSelector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "no"
  policyTypes:
  - "Ingress"
  - "Egress"
  ingress:
  - from:
    - podSelector:
        matchLabels:
          avpol.shop.front: "member"
    ports:
    - protocol: "TCP"
      port: 80
  egress:
  - to:
    - podSelector:
        matchLabels:
          avpol.deployment: "shop"
          avpol.container: "box"
    ports:
    - protocol: "TCP"
      port: 8710
  - to:
    - podSelector:
        matchLabels:
          avpol.deployment: "shop"
          avpol.container: "db"
    ports:
    - protocol: "TCP"
      port: 5432
  - to:
    - ipBlock:
        cidr: "169.254.20.10/32"
    ports:
    - protocol: "UDP"
      port: 53
    - protocol: "TCP"
      port: 53
---
apiVersion: "networking.k8s.io/v1"
kind: "NetworkPolicy"
metadata:
  name: "shop-once"
  labels:
    avpol.deployment: "shop"
    avpol.container: "once"
spec:
  podSelector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "once"
  policyTypes:
  - "Ingress"
  - "Egress"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-box-ready"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "box"
  clusterIP: "None"
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-box"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "box"
  ports:
  - name: "tcp-8710"
    protocol: "TCP"
    port: 8710
  sessionAffinity: "ClientIP"
  sessionAffinityConfig:
    clientIP:
      timeoutSeconds: 86400
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-box-0"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "box"
    statefulset.kubernetes.io/pod-name: "shop-box-0"
  ports:
  - name: "tcp-8710"
    protocol: "TCP"
    port: 8710
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-box-1"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "box"
    statefulset.kubernetes.io/pod-name: "shop-box-1"
  ports:
  - name: "tcp-8710"
    protocol: "TCP"
    port: 8710
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-db"
  labels:
    avpol.deployment: "shop"
    avpol.container: "db"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "db"
  ports:
  - name: "tcp-5432"
    protocol: "TCP"
    port: 5432
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-no"
  labels:
    avpol.deployment: "shop"
    avpol.container: "no"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "no"
  ports:
  - name: "tcp-80"
    protocol: "TCP"
    port: 80
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "Service"
metadata:
  name: "shop-once-ready"
  labels:
    avpol.deployment: "shop"
    avpol.container: "once"
spec:
  selector:
    avpol.deployment: "shop"
    avpol.container: "once"
  clusterIP: "None"
  ipFamilies:
  - "IPv4"
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  name: "shop-box"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
binaryData:
  policy.avpb: BASE64
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  name: "shop-db"
  labels:
    avpol.deployment: "shop"
    avpol.container: "db"
binaryData:
  policy.avpb: BASE64
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  name: "shop-no"
  labels:
    avpol.deployment: "shop"
    avpol.container: "no"
binaryData:
  policy.avpb: BASE64
  peers.json: BASE64
---
apiVersion: "v1"
kind: "ConfigMap"
metadata:
  name: "shop-once"
  labels:
    avpol.deployment: "shop"
    avpol.container: "once"
binaryData:
  policy.avpb: BASE64
---
apiVersion: "apps/v1"
kind: "StatefulSet"
metadata:
  name: "shop-box"
  labels:
    avpol.deployment: "shop"
    avpol.container: "box"
spec:
  replicas: 2
  selector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "box"
  serviceName: "shop-box"
  podManagementPolicy: "Parallel"
  template:
    metadata:
      labels:
        avpol.deployment: "shop"
        avpol.container: "box"
      annotations:
        avpol.digest: "DIGEST"
        avpol.version: "VERSION"
        kubectl.kubernetes.io/default-container: "main"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: "linux"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: "RuntimeDefault"
      initContainers:
      - name: "prepare"
        image: "example/avpol-runtime:1"
        command:
        - "/avpol/bin/avp-pod"
        - "prepare"
        - "/avpol/prepared"
        - "--program"
        - "avp-pod"
        - "--program"
        - "avp-run"
        - "--program"
        - "avp-probe"
        - "--program"
        - "avp-sandbox"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "250m"
            memory: "134217728"
        volumeMounts:
        - name: "prepared"
          mountPath: "/avpol/prepared"
          readOnly: false
        terminationMessagePolicy: "FallbackToLogsOnError"
      containers:
      - name: "main"
        image: "example/tools:1"
        command:
        - "/avpol/bin/avp-pod"
        - "start"
        - "/dev/shm"
        - "/tmp"
        - "/run/secrets"
        - "--"
        - "/avpol/bin/avp-run"
        - "/avpol/policy/policy.avpb"
        - "box"
        - "--"
        args:
        - "/avpol/bin/avp-sandbox"
        - "/avpol/policy/policy.avpb"
        env:
        - name: "AVPOL_SECRET_box.token"
          valueFrom:
            secretKeyRef:
              name: "shop.box.token"
              key: "hex"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "250m"
        volumeMounts:
        - name: "prepared"
          subPath: "bin"
          mountPath: "/avpol/bin"
          readOnly: true
        - name: "policy"
          mountPath: "/avpol/policy"
          readOnly: true
        - name: "memory-2"
          mountPath: "/tmp"
          readOnly: false
        - name: "memory-3"
          mountPath: "/run/secrets"
          readOnly: false
        startupProbe:
          exec:
            command:
            - "/avpol/bin/avp-run"
            - "/avpol/policy/policy.avpb"
            - "box.ready"
            - "--"
            - "/avpol/bin/avp-probe"
            - "connect"
            - "tcp"
            - "127.0.0.1:8710"
          periodSeconds: 1
          failureThreshold: 60
          timeoutSeconds: 60
      volumes:
      - name: "prepared"
        emptyDir: {}
      - name: "policy"
        projected:
          sources:
          - configMap:
              name: "shop-box"
      - name: "memory-2"
        emptyDir:
          medium: "Memory"
          sizeLimit: "262144Ki"
      - name: "memory-3"
        emptyDir:
          medium: "Memory"
          sizeLimit: "64Ki"
      dnsPolicy: "None"
      dnsConfig:
        nameservers:
        - "127.0.0.1"
---
apiVersion: "apps/v1"
kind: "Deployment"
metadata:
  name: "shop-db"
  labels:
    avpol.deployment: "shop"
    avpol.container: "db"
spec:
  replicas: 1
  selector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "db"
  strategy:
    type: "RollingUpdate"
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        avpol.deployment: "shop"
        avpol.container: "db"
      annotations:
        avpol.digest: "DIGEST"
        avpol.version: "VERSION"
        kubectl.kubernetes.io/default-container: "main"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: "linux"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: "RuntimeDefault"
      initContainers:
      - name: "prepare"
        image: "example/avpol-runtime:1"
        command:
        - "/avpol/bin/avp-pod"
        - "prepare"
        - "/avpol/prepared"
        - "--program"
        - "avp-pod"
        - "--program"
        - "avp-run"
        - "--program"
        - "avp-probe"
        - "--program"
        - "avp-egress"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "268435456"
        volumeMounts:
        - name: "prepared"
          mountPath: "/avpol/prepared"
          readOnly: false
        terminationMessagePolicy: "FallbackToLogsOnError"
      containers:
      - name: "main"
        image: "example/avpol-runtime:1"
        command:
        - "/avpol/bin/avp-pod"
        - "start"
        - "/dev/shm"
        - "/tmp"
        - "--"
        - "/avpol/bin/avp-run"
        - "/avpol/policy/policy.avpb"
        - "db"
        - "--"
        args:
        - "/avpol/bin/avp-egress"
        - "/avpol/policy/policy.avpb"
        env: []
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "134217728"
        volumeMounts:
        - name: "prepared"
          subPath: "bin"
          mountPath: "/avpol/bin"
          readOnly: true
        - name: "policy"
          mountPath: "/avpol/policy"
          readOnly: true
        - name: "memory-2"
          mountPath: "/tmp"
          readOnly: false
      volumes:
      - name: "prepared"
        emptyDir: {}
      - name: "policy"
        projected:
          sources:
          - configMap:
              name: "shop-db"
      - name: "memory-2"
        emptyDir:
          medium: "Memory"
          sizeLimit: "1024Ki"
      dnsConfig:
        options:
        - name: "ndots"
          value: "1"
---
apiVersion: "apps/v1"
kind: "Deployment"
metadata:
  name: "shop-no"
  labels:
    avpol.deployment: "shop"
    avpol.container: "no"
spec:
  replicas: 1
  selector:
    matchLabels:
      avpol.deployment: "shop"
      avpol.container: "no"
  strategy:
    type: "Recreate"
  template:
    metadata:
      labels:
        avpol.deployment: "shop"
        avpol.container: "no"
      annotations:
        avpol.digest: "DIGEST"
        avpol.version: "VERSION"
        kubectl.kubernetes.io/default-container: "main"
        avpol.peers: "DIGEST"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: "linux"
      securityContext:
        runAsNonRoot: true
        runAsUser: 70
        runAsGroup: 70
        seccompProfile:
          type: "RuntimeDefault"
        fsGroup: 65530
        fsGroupChangePolicy: "OnRootMismatch"
        sysctls:
        - name: "net.ipv4.ip_unprivileged_port_start"
          value: "0"
      initContainers:
      - name: "prepare"
        image: "example/avpol-runtime:1"
        command:
        - "/avpol/bin/avp-pod"
        - "prepare"
        - "/avpol/prepared"
        - "--make"
        - "/avpol/volumes/4/data"
        - "--program"
        - "avp-pod"
        - "--program"
        - "avp-run"
        - "--program"
        - "avp-probe"
        - "--host"
        - "box=shop-box"
        - "--host"
        - "replica-0.box=shop-box-0"
        - "--host"
        - "replica-1.box=shop-box-1"
        - "--host"
        - "db=shop-db"
        - "--host"
        - "db.data.svc=shop-db"
        - "--after"
        - "shop-box-ready"
        - "--unpack"
        - "files-3=/avpol/packed/files-3/files.tar.gz"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "1207959552"
        volumeMounts:
        - name: "prepared"
          mountPath: "/avpol/prepared"
          readOnly: false
        - name: "claim-2"
          mountPath: "/avpol/volumes/4"
          readOnly: false
        - name: "files-3"
          mountPath: "/avpol/packed/files-3"
          readOnly: true
        terminationMessagePolicy: "FallbackToLogsOnError"
      containers:
      - name: "main"
        image: "example/app:1"
        command:
        - "/avpol/bin/avp-pod"
        - "start"
        - "/dev/shm"
        - "/tmp"
        - "/run/secrets"
        - "--"
        - "/avpol/bin/avp-run"
        - "/avpol/policy/policy.avpb"
        - "no"
        - "--"
        args:
        - "run"
        - "$$(HOME)"
        - "a: b\n---"
        env:
        - name: "AVPOL_SECRET_box.token"
          valueFrom:
            secretKeyRef:
              name: "shop.box.token"
              key: "hex"
        - name: "AVPOL_SECRET_key"
          valueFrom:
            secretKeyRef:
              name: "shop.key"
              key: "hex"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "1073741824"
        volumeMounts:
        - name: "prepared"
          subPath: "bin"
          mountPath: "/avpol/bin"
          readOnly: true
        - name: "policy"
          mountPath: "/avpol/policy"
          readOnly: true
        - name: "prepared"
          subPath: "hosts"
          mountPath: "/etc/hosts"
          readOnly: true
        - name: "claim-2"
          subPath: "data"
          mountPath: "/data"
          readOnly: false
        - name: "prepared"
          subPath: "files-3/content"
          mountPath: "/in"
          readOnly: true
        - name: "claim-4"
          mountPath: "/srv"
          readOnly: true
        - name: "memory-5"
          mountPath: "/tmp"
          readOnly: false
        - name: "memory-6"
          mountPath: "/run/secrets"
          readOnly: false
        startupProbe:
          exec:
            command:
            - "/avpol/bin/avp-run"
            - "/avpol/policy/policy.avpb"
            - "no.ready"
            - "--"
            - "/avpol/bin/avp-probe"
            - "connect"
            - "tcp"
            - "127.0.0.1:80"
          periodSeconds: 1
          failureThreshold: 60
          timeoutSeconds: 60
        readinessProbe:
          exec:
            command:
            - "/avpol/bin/avp-run"
            - "/avpol/policy/policy.avpb"
            - "no.ready"
            - "--"
            - "/avpol/bin/avp-probe"
            - "connect"
            - "tcp"
            - "127.0.0.1:80"
          periodSeconds: 30
          failureThreshold: 2
          timeoutSeconds: 60
      volumes:
      - name: "prepared"
        emptyDir: {}
      - name: "policy"
        projected:
          sources:
          - configMap:
              name: "shop-no"
      - name: "claim-2"
        persistentVolumeClaim:
          claimName: "shop-data"
      - name: "files-3"
        secret:
          secretName: "shop.files.582967534d0f909d"
      - name: "claim-4"
        persistentVolumeClaim:
          claimName: "srv"
          readOnly: true
      - name: "memory-5"
        emptyDir:
          medium: "Memory"
          sizeLimit: "65536Ki"
      - name: "memory-6"
        emptyDir:
          medium: "Memory"
          sizeLimit: "128Ki"
      dnsConfig:
        options:
        - name: "ndots"
          value: "1"
---
apiVersion: "batch/v1"
kind: "Job"
metadata:
  name: "shop-once"
  labels:
    avpol.deployment: "shop"
    avpol.container: "once"
spec:
  backoffLimit: 2147483647
  template:
    metadata:
      labels:
        avpol.deployment: "shop"
        avpol.container: "once"
      annotations:
        avpol.digest: "DIGEST"
        avpol.version: "VERSION"
        kubectl.kubernetes.io/default-container: "main"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: "linux"
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: "RuntimeDefault"
      initContainers:
      - name: "prepare"
        image: "example/avpol-runtime:1"
        command:
        - "/avpol/bin/avp-pod"
        - "prepare"
        - "/avpol/prepared"
        - "--program"
        - "avp-pod"
        - "--program"
        - "avp-run"
        - "--program"
        - "avp-probe"
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "1207959552"
        volumeMounts:
        - name: "prepared"
          mountPath: "/avpol/prepared"
          readOnly: false
        terminationMessagePolicy: "FallbackToLogsOnError"
      containers:
      - name: "main"
        image: "example/job:1"
        command:
        - "/avpol/bin/avp-pod"
        - "start"
        - "/dev/shm"
        - "/tmp"
        - "--"
        - "/avpol/bin/avp-run"
        - "/avpol/policy/policy.avpb"
        - "once"
        - "--"
        args:
        - "job"
        env: []
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - "ALL"
        resources:
          requests:
            cpu: "10m"
            memory: "33554432"
          limits:
            cpu: "2000m"
            memory: "1073741824"
        volumeMounts:
        - name: "prepared"
          subPath: "bin"
          mountPath: "/avpol/bin"
          readOnly: true
        - name: "policy"
          mountPath: "/avpol/policy"
          readOnly: true
        - name: "memory-2"
          mountPath: "/tmp"
          readOnly: false
      volumes:
      - name: "prepared"
        emptyDir: {}
      - name: "policy"
        projected:
          sources:
          - configMap:
              name: "shop-once"
      - name: "memory-2"
        emptyDir:
          medium: "Memory"
          sizeLimit: "65536Ki"
      dnsPolicy: "None"
      dnsConfig:
        nameservers:
        - "127.0.0.1"
      restartPolicy: "OnFailure"
