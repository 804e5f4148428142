import asyncio
import time

asyncio.run(asyncio.to_thread(time.sleep, 0.05))
