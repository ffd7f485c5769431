# One job on a cluster of its own, for KubeRay 1.6 or later. It has not run on Kubernetes.
# The service account needs cluster/iam-every-node.json.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: toxspans
spec:
  entrypoint: python /opt/toxspans/jobs/lime_spans.py --input s3://BUCKET/in/ --output s3://BUCKET/out/run1/
  # A retry resumes the job.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          serviceAccountName: toxspans
          containers:
            - name: head
              image: &image ACCOUNT.dkr.ecr.us-east-1.amazonaws.com/toxspans:0.1.0
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 20
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: toxspans
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "8", memory: 16Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {num-cpus: "0"}
        template:
          spec:
            serviceAccountName: toxspans
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
