import asyncio
import time

start = time.monotonic()
asyncio.run(asyncio.wait_for(asyncio.to_thread(time.sleep, 0.1), 10))
print(time.monotonic() - start < 5)
