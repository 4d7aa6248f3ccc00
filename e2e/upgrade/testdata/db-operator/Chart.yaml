apiVersion: v2
name: db-operator
version: 1.0.0
