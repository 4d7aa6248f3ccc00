{{- range until 3000000000 }}{{ end }}
