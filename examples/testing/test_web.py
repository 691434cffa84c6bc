import unittest

from kubernetes import client, config, watch


class WebTest(unittest.TestCase):
    def test_becomes_available(self):
        config.load_kube_config()
        events = watch.Watch().stream(client.AppsV1Api().list_namespaced_deployment, "default", timeout_seconds=30)
        self.assertTrue(any(event["object"].status.available_replicas == 3 for event in events))
