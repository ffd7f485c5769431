"""The version. Package metadata is absent when a job runs from an uninstalled checkout."""

VERSION = "0.1.0"
