import concurrent.futures
import http.server
import subprocess
import threading
import unittest
import urllib.request


class Tests(unittest.TestCase):
    def test_script(self):
        self.assertEqual(subprocess.check_output("env/bin/greet"), b"hello\n")

    def test_pool(self):
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            self.assertEqual(sum(pool.map(abs, [-1, -2])), 3)

    def test_server(self):
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.handle_request).start()
        url = f"http://127.0.0.1:{server.server_port}/test_all.py"
        self.assertIn(b"Tests", urllib.request.urlopen(url).read())
