# Made by avpc. Change the policy, or merge a file of your own with this one.
name: "shop"
services:
  alone:
    image: "example/job:1"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "/avpol/policy/policy.avpb"
    - "alone"
    - "--"
    command:
    - "job"
    labels:
      avpol.digest: "DIGEST"
      avpol.version: "VERSION"
    restart: "unless-stopped"
    user: "65532:65532"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    mem_limit: 1073741824
    memswap_limit: 1073741824
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 256
    logging:
      driver: "json-file"
      options:
        max-size: "10485760"
        max-file: "3"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/containers/alone"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=67108864,nr_inodes=65536,mode=0700,uid=65532,gid=65532"
    network_mode: "none"
    healthcheck:
      disable: true
  db:
    build:
      context: "${AVPOL_OUTPUT_FOLDER}/images/empty"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "/avpol/policy/policy.avpb"
    - "db"
    - "--"
    command:
    - "/avpol/bin/avp-egress"
    - "/avpol/policy/policy.avpb"
    labels:
      avpol.digest: "DIGEST"
      avpol.version: "VERSION"
    restart: "unless-stopped"
    user: "65532:65532"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    mem_limit: 134217728
    memswap_limit: 134217728
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 32
    logging:
      driver: "json-file"
      options:
        max-size: "10485760"
        max-file: "3"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/containers/db"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=1048576,nr_inodes=1024,mode=0700,uid=65532,gid=65532"
    networks:
      db--no:
        ipv4_address: "10.204.205.170"
      db--outside:
        ipv4_address: "10.202.160.234"
    sysctls:
      net.ipv4.ip_forward: "0"
    healthcheck:
      disable: true
  "no":
    image: "example/app:1"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "/avpol/policy/policy.avpb"
    - "no"
    - "--"
    command:
    - "run"
    - "$$HOME"
    - "yes"
    labels:
      avpol.digest: "DIGEST"
      avpol.version: "VERSION"
    restart: "unless-stopped"
    user: "70:70"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    mem_limit: 1073741824
    memswap_limit: 1073741824
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 256
    logging:
      driver: "json-file"
      options:
        max-size: "10485760"
        max-file: "3"
    env_file:
    - "${AVPOL_POLICY_FOLDER}/.generated/shop/carriers/no.env"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/containers/no"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    - type: "volume"
      source: "data"
      target: "/data"
      read_only: false
      volume:
        nocopy: true
    - type: "bind"
      source: "${AVPOL_POLICY_FOLDER}/a$$b"
      target: "/in"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "/srv"
      target: "/srv"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=67108864,nr_inodes=65536,mode=0700,uid=70,gid=70"
    - "/run/secrets:rw,noexec,nosuid,nodev,size=65536,nr_inodes=64,mode=0700,uid=70,gid=70"
    - "/avpol/ready:rw,noexec,nosuid,nodev,size=65536,nr_inodes=64,mode=0700,uid=70,gid=70"
    networks:
      db--no:
        ipv4_address: "10.204.205.171"
      front:
        ipv4_address: "10.199.228.2"
      no--null:
        ipv4_address: "10.199.123.98"
    sysctls:
      net.ipv4.ip_forward: "0"
    extra_hosts:
      db: "10.204.205.170"
      "null": "10.199.123.99"
      db.example.com: "10.204.205.170"
    dns:
    - "127.0.0.1"
    healthcheck:
      test:
      - "CMD"
      - "/avpol/bin/avp-ready"
      - "/avpol/ready/mark"
      - "30000"
      - "60000"
      - "/avpol/bin/avp-run"
      - "/avpol/policy/policy.avpb"
      - "no.ready"
      - "--"
      - "/avpol/bin/avp-probe"
      - "connect"
      - "tcp"
      - "127.0.0.1:80"
      interval: "200ms"
      timeout: "120000ms"
      retries: 1
    depends_on:
      "null":
        condition: "service_started"
      volume.data.70.70:
        condition: "service_completed_successfully"
  "null":
    image: "example/web:1"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "/avpol/policy/policy.avpb"
    - "null"
    - "--"
    command:
    - "serve"
    labels:
      avpol.digest: "DIGEST"
      avpol.version: "VERSION"
    restart: "on-failure"
    user: "65532:65532"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    cpu_period: 100000
    cpu_quota: 25000
    pids_limit: 256
    logging:
      driver: "json-file"
      options:
        max-size: "10485760"
        max-file: "3"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/containers/null"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=67108864,nr_inodes=65536,mode=0700,uid=65532,gid=65532"
    networks:
      no--null:
        ipv4_address: "10.199.123.99"
      null--null-published:
        ipv4_address: "10.201.227.210"
    sysctls:
      net.ipv4.ip_forward: "0"
    dns:
    - "127.0.0.1"
    healthcheck:
      disable: true
  null-published:
    build:
      context: "${AVPOL_OUTPUT_FOLDER}/images/empty"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "/avpol/policy/policy.avpb"
    - "null-published"
    - "--"
    command:
    - "/avpol/bin/avp-egress"
    - "/avpol/policy/policy.avpb"
    labels:
      avpol.digest: "DIGEST"
      avpol.version: "VERSION"
    restart: "on-failure"
    user: "65532:65532"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    mem_limit: 134217728
    memswap_limit: 134217728
    cpu_period: 100000
    cpu_quota: 200000
    pids_limit: 32
    logging:
      driver: "json-file"
      options:
        max-size: "10485760"
        max-file: "3"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/containers/null-published"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=1048576,nr_inodes=1024,mode=0700,uid=65532,gid=65532"
    networks:
      null--null-published:
        ipv4_address: "10.201.227.211"
      null-published--outside:
        ipv4_address: "10.207.160.74"
    sysctls:
      net.ipv4.ip_forward: "0"
    extra_hosts:
      "null": "10.201.227.210"
    dns:
    - "127.0.0.1"
    ports:
    - host_ip: "127.0.0.1"
      published: "8081"
      target: 81
      protocol: "tcp"
    healthcheck:
      disable: true
  volume.data.70.70:
    user: "70:70"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER}/seccomp/container-DIGEST.json"
    build:
      context: "${AVPOL_OUTPUT_FOLDER}/images/owner-70-70"
    mem_limit: 67108864
    memswap_limit: 67108864
    cpu_period: 100000
    cpu_quota: 100000
    pids_limit: 32
    logging:
      driver: "json-file"
      options:
        max-size: "349525"
        max-file: "3"
    entrypoint:
    - "/avpol/bin/avp-run"
    - "--version"
    network_mode: "none"
    volumes:
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "volume"
      source: "data"
      target: "/volume"
networks:
  db--no:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.204.205.168/29"
        gateway: "10.204.205.169"
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  db--outside:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.202.160.232/29"
        gateway: "10.202.160.233"
  front:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.199.228.0/24"
        gateway: "10.199.228.1"
        ip_range: "10.199.228.128/25"
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  no--null:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.199.123.96/29"
        gateway: "10.199.123.97"
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  null--null-published:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.201.227.208/29"
        gateway: "10.201.227.209"
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"
  null-published--outside:
    driver: "bridge"
    enable_ipv6: false
    ipam:
      config:
      - subnet: "10.207.160.72/29"
        gateway: "10.207.160.73"
volumes:
  data: {}
