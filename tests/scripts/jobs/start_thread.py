import threading

thread = threading.Thread(target=print, args=["ran"])
thread.start()
thread.join()
