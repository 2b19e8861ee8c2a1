#nullable enable

using System;
using System.Buffers.Binary;
using System.Runtime.InteropServices;
using System.Text;

namespace Evershard.Protobuf
{
    /// <summary>Reads protobuf, for generated code. Bad bytes throw a <see cref="FormatException"/>.</summary>
    public ref struct Reader
    {
        /// <summary>As in prost.</summary>
        internal const int MaxDepth = 100;

        private const int LongestReusedString = 256;

        private readonly int _depth;
        private ReadOnlySpan<byte> _rest;

        internal Reader(ReadOnlySpan<byte> bytes, int depth)
        {
            _rest = bytes;
            _depth = depth <= MaxDepth ? depth : throw new FormatException("a message is nested too deeply");
        }

        /// <summary>Whether all has been read.</summary>
        public readonly bool IsAtEnd => _rest.IsEmpty;

        /// <summary>Reads a field's number and wire type, unless all has been read.</summary>
        public bool TryReadTag(out uint tag)
        {
            var isAtEnd = IsAtEnd;
            tag = isAtEnd ? 0 : ReadUInt32();
            return !isAtEnd;
        }

        /// <summary>Passes over the value of an unknown field.</summary>
        public void Skip(uint tag)
        {
            switch (tag & 7)
            {
                case 0: ReadUInt64(); break;
                case 1: Take(8); break;
                case 2: Take(ReadUInt64()); break;
                case 5: Take(4); break;
                default: throw new FormatException($"a field has the wire type {tag & 7}");
            }
        }

        /// <summary>Reads a <c>uint64</c>.</summary>
        public ulong ReadUInt64()
        {
            var number = 0UL;
            for (var shift = 0; shift < 64; shift += 7)
            {
                // Debian's Mono cannot index or pin a ReadOnlySpan, here or elsewhere.
                var next = MemoryMarshal.GetReference(Take(1));
                number |= (ulong)(next & 0x7F) << shift;
                if (next < 0x80)
                {
                    return number;
                }
            }
            throw new FormatException("a number has more than ten bytes");
        }

        /// <summary>Reads an <c>int32</c>.</summary>
        public int ReadInt32() => (int)ReadUInt64();

        /// <summary>Reads an <c>int64</c>.</summary>
        public long ReadInt64() => (long)ReadUInt64();

        /// <summary>Reads a <c>uint32</c>.</summary>
        public uint ReadUInt32() => (uint)ReadUInt64();

        /// <summary>Reads an <c>sint32</c>.</summary>
        public int ReadSInt32() => (int)Unzigzag(ReadUInt32());

        /// <summary>Reads an <c>sint64</c>.</summary>
        public long ReadSInt64() => Unzigzag(ReadUInt64());

        /// <summary>Reads a <c>bool</c>.</summary>
        public bool ReadBool() => ReadUInt64() != 0;

        /// <summary>Reads a <c>fixed32</c>.</summary>
        public uint ReadFixed32() => BinaryPrimitives.ReadUInt32LittleEndian(Take(4));

        /// <summary>Reads a <c>fixed64</c>.</summary>
        public ulong ReadFixed64() => BinaryPrimitives.ReadUInt64LittleEndian(Take(8));

        /// <summary>Reads an <c>sfixed32</c>.</summary>
        public int ReadSFixed32() => (int)ReadFixed32();

        /// <summary>Reads an <c>sfixed64</c>.</summary>
        public long ReadSFixed64() => (long)ReadFixed64();

        /// <summary>Reads a <c>float</c>.</summary>
        public float ReadFloat() => BitConverter.Int32BitsToSingle(ReadSFixed32());

        /// <summary>Reads a <c>double</c>.</summary>
        public double ReadDouble() => BitConverter.Int64BitsToDouble(ReadSFixed64());

        /// <summary>Reads a <c>string</c>. If it equals <paramref name="old"/>, as a rule it is that object.</summary>
        public string ReadString(string? old)
        {
            var bytes = Take(ReadUInt64());
            if (bytes.IsEmpty || bytes.Length > LongestReusedString)
            {
                return bytes.IsEmpty ? "" : Encoding.UTF8.GetString(bytes);
            }
            Span<char> room = stackalloc char[LongestReusedString];
            var text = room.Slice(0, Encoding.UTF8.GetChars(bytes, room));
            return old != null && text.SequenceEqual(old.AsSpan()) ? old : text.ToString();
        }

        /// <summary>Reads <c>bytes</c>. If they equal <paramref name="old"/>, they are that object.</summary>
        public byte[] ReadBytes(byte[]? old)
        {
            var bytes = Take(ReadUInt64());
            return old != null && bytes.SequenceEqual(old) ? old : bytes.ToArray();
        }

        /// <summary>Reads into a message, and returns it.</summary>
        public T ReadMessage<T>(T message, bool merge)
            where T : class, IMessage
        {
            var inner = ReadNested();
            message.Read(ref inner, merge);
            return message;
        }

        /// <summary>A reader of a message, a map's entry or a packed list.</summary>
        public Reader ReadNested() => new(Take(ReadUInt64()), _depth + 1);

        private static long Unzigzag(ulong number) => (long)(number >> 1) ^ -(long)(number & 1);

        private ReadOnlySpan<byte> Take(ulong count)
        {
            if (count > (ulong)_rest.Length)
            {
                throw new FormatException("a message ends in the middle of a field");
            }
            var taken = _rest.Slice(0, (int)count);
            _rest = _rest.Slice((int)count);
            return taken;
        }
    }
}
