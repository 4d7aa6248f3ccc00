apiVersion: v2
name: huge
version: 1.0.0
