# Made by avpc. Change the policy, or merge a file of your own with this one.
name: "stored"
services:
  worker:
    image: "example/tools:1"
    entrypoint:
    - "/avpol/bin/avp-verify"
    - "/avpol/key.pub"
    - "/avpol/policy/policy.avpb"
    - "worker"
    - "--"
    command:
    - "sleep"
    - "600"
    labels:
      avpol.digest: "8b10d172278b55b0ff31d2da8d39613cc284cb652c75263b7e90802ad857cc31"
      avpol.version: "0.1.0"
    restart: "unless-stopped"
    user: "65532:65532"
    read_only: true
    init: false
    ipc: "private"
    cap_drop:
    - "ALL"
    security_opt:
    - "no-new-privileges:true"
    - "seccomp=${AVPOL_OUTPUT_FOLDER:?pass --env-file with the .env that avpc wrote}/seccomp/container-38a1bc4df36a9b05.json"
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
      source: "${AVPOL_OUTPUT_FOLDER:?pass --env-file with the .env that avpc wrote}/avpol-bin"
      target: "/avpol/bin"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_OUTPUT_FOLDER:?pass --env-file with the .env that avpc wrote}/containers/worker"
      target: "/avpol/policy"
      read_only: true
      bind:
        create_host_path: false
    - type: "bind"
      source: "${AVPOL_POLICY_FOLDER:?pass --env-file with the .env that avpc wrote}/key.pub"
      target: "/avpol/key.pub"
      read_only: true
      bind:
        create_host_path: false
    tmpfs:
    - "/tmp:rw,noexec,nosuid,nodev,size=67108864,nr_inodes=65536,mode=0700,uid=65532,gid=65532"
    network_mode: "none"
    healthcheck:
      disable: true
networks: {}
volumes: {}
