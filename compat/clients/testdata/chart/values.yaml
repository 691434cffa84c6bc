replicas: 1
colour: red
widget: false
