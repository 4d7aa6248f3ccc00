greeting: Hello
replicas: 1
