apiVersion: v2
name: pennant-hub
description: The Pennant hub, which decides what each cluster of a fleet runs
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
