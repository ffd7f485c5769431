"""What a Ray cluster needs beside ray_cluster.yaml."""
