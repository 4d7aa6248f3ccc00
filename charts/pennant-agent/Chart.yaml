apiVersion: v2
name: pennant-agent
description: The Pennant agent, which dials the hub and runs what it is given
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
