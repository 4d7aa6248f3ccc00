apiVersion: v2
name: endless
version: 1.0.0
