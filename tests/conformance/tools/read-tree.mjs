// Prints, as JSON, what the official SDK finds below a directory of a sandbox.
// Usage: node read-tree.mjs SANDBOX_ID DIRECTORY [gzip]
import { createHash } from 'node:crypto'
import { createRequire } from 'node:module'
import { join } from 'node:path'

const { Sandbox } = createRequire(join(process.env.CONFORMANCE_TOOLS, 'x'))('e2b')
const [sandboxId, top, gzip] = process.argv.slice(2)

// Sandbox.connect() would resume and extend the sandbox, so the token comes from its detail.
const reply = await fetch(`${process.env.E2B_API_URL}/sandboxes/${sandboxId}`, {
  headers: { 'X-API-Key': process.env.E2B_API_KEY },
})
const { envdVersion, envdAccessToken } = await reply.json()
const { files } = new Sandbox({ sandboxId, envdVersion, envdAccessToken })

async function* walk(directory) {
  for (const entry of await files.list(directory)) {
    const info = await files.getInfo(entry.path)
    if (entry.symlinkTarget || entry.type !== 'file') {
      yield info
    } else {
      const bytes = await files.read(entry.path, { format: 'bytes', gzip: Boolean(gzip) })
      yield { ...info, sha256: createHash('sha256').update(bytes).digest('hex') }
    }
    if (entry.type === 'dir' && !entry.symlinkTarget) yield* walk(entry.path)
  }
}

const found = []
try {
  for await (const entry of walk(top)) found.push(entry)
  console.log(JSON.stringify({ found }))
} catch (error) {
  console.log(JSON.stringify({ error: `${error.name}: ${error.message}` }))
}
