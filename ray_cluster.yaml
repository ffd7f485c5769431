# A toxspans cluster on AWS. It has not run there. docs/clusters.md says how to fill in each
# value in capitals.
cluster_name: toxspans
auth_mode: token
max_workers: 24
upscaling_speed: 4
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-1
  # Nodes are reached by their private addresses, so run `ray up` inside the VPC or over a VPN.
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: ACCOUNT.dkr.ecr.us-east-1.amazonaws.com/toxspans:0.1.0
  container_name: toxspans
  run_options:
    # Jobs submitted with no --working-dir run where Ray started, and the image's code is here.
    - --workdir=/opt/toxspans
    - --ulimit=nofile=65536:65536
    # On a GPU node Ray adds --runtime=nvidia, which exposes no GPU without this variable.
    # It is not in the image, where it would also expose GPUs to KubeRay's CPU pods.
    - --env=NVIDIA_VISIBLE_DEVICES=all

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      <<: &common
        ImageId: IMAGE_ID
        SubnetIds: [SUBNET_ID]
        # Without a group of our own, the launcher makes one that opens SSH to the world.
        SecurityGroupIds: [SECURITY_GROUP_ID]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
      InstanceType: m7a.xlarge
      IamInstanceProfile: {Name: toxspans-head}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      <<: *common
      InstanceType: c8a.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: toxspans-worker}
  gpu:
    min_workers: 0
    max_workers: 4
    # No CPUs, so that only jobs with --device cuda rent these.
    resources: {CPU: 0, GPU: 1}
    node_config:
      <<: *common
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: toxspans-worker}

initialization_commands:
  - >-
    aws ecr get-login-password --region us-east-1
    | docker login --username AWS --password-stdin ACCOUNT.dkr.ecr.us-east-1.amazonaws.com

# The image has everything. Left out, these would install a nightly Ray.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    cd /opt/toxspans && RAY_enable_autoscaler_v2=1 ray start --head --port=6379
    --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - cd /opt/toxspans && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
