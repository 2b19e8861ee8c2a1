#nullable enable

using System;
using System.Buffers.Binary;
using System.Text;

namespace Evershard.Protobuf
{
    /// <summary>Writes protobuf, for generated code. It keeps its buffer from one message to the next.</summary>
    public sealed class Writer
    {
        private byte[] _buffer = new byte[256];
        private int _size;
        private int _depth;

        internal ReadOnlySpan<byte> Written => _buffer.AsSpan(0, _size);

        /// <summary>Writes a field's number and wire type. Its value comes next.</summary>
        public Writer WriteTag(uint tag)
        {
            WriteUInt64(tag);
            return this;
        }

        /// <summary>Writes a <c>uint64</c>.</summary>
        public void WriteUInt64(ulong value)
        {
            for (; value >= 0x80; value >>= 7)
            {
                Extend(1)[0] = (byte)(value | 0x80);
            }
            Extend(1)[0] = (byte)value;
        }

        /// <summary>Writes an <c>int32</c>.</summary>
        public void WriteInt32(int value) => WriteInt64(value);

        /// <summary>Writes an <c>int64</c>.</summary>
        public void WriteInt64(long value) => WriteUInt64((ulong)value);

        /// <summary>Writes a <c>uint32</c>.</summary>
        public void WriteUInt32(uint value) => WriteUInt64(value);

        /// <summary>Writes an <c>sint32</c>.</summary>
        public void WriteSInt32(int value) => WriteSInt64(value);

        /// <summary>Writes an <c>sint64</c>.</summary>
        public void WriteSInt64(long value) => WriteInt64((value << 1) ^ (value >> 63));

        /// <summary>Writes a <c>bool</c>.</summary>
        public void WriteBool(bool value) => WriteUInt64(value ? 1UL : 0UL);

        /// <summary>Writes a <c>fixed32</c>.</summary>
        public void WriteFixed32(uint value) => BinaryPrimitives.WriteUInt32LittleEndian(Extend(4), value);

        /// <summary>Writes a <c>fixed64</c>.</summary>
        public void WriteFixed64(ulong value) => BinaryPrimitives.WriteUInt64LittleEndian(Extend(8), value);

        /// <summary>Writes an <c>sfixed32</c>.</summary>
        public void WriteSFixed32(int value) => WriteFixed32((uint)value);

        /// <summary>Writes an <c>sfixed64</c>.</summary>
        public void WriteSFixed64(long value) => WriteFixed64((ulong)value);

        /// <summary>Writes a <c>float</c>.</summary>
        public void WriteFloat(float value) => WriteSFixed32(BitConverter.SingleToInt32Bits(value));

        /// <summary>Writes a <c>double</c>.</summary>
        public void WriteDouble(double value) => WriteSFixed64(BitConverter.DoubleToInt64Bits(value));

        /// <summary>Writes a <c>string</c>.</summary>
        public void WriteString(string value)
        {
            var size = Encoding.UTF8.GetByteCount(value);
            WriteInt32(size);
            Extend(size);
            Encoding.UTF8.GetBytes(value, 0, value.Length, _buffer, _size - size);
        }

        /// <summary>Writes <c>bytes</c>.</summary>
        public void WriteBytes(ReadOnlySpan<byte> value)
        {
            WriteInt32(value.Length);
            value.CopyTo(Extend(value.Length));
        }

        /// <summary>Writes a message inside another.</summary>
        public void WriteMessage(IMessage value)
        {
            var start = BeginNested();
            value.Write(this);
            EndNested(start);
        }

        /// <summary>Begins what has its length before it. Give the result to <see cref="EndNested"/>.</summary>
        public int BeginNested() =>
            ++_depth <= Reader.MaxDepth ? _size : throw new ArgumentException("a message is nested too deeply, or holds itself");

        /// <summary>Puts the length of what was written since <paramref name="start"/> before it.</summary>
        public void EndNested(int start)
        {
            var length = _size - start;
            WriteInt32(length);
            Span<byte> prefix = stackalloc byte[_size - start - length];
            _buffer.AsSpan(start + length, prefix.Length).CopyTo(prefix);
            Buffer.BlockCopy(_buffer, start, _buffer, start + prefix.Length, length);
            prefix.CopyTo(_buffer.AsSpan(start));
            _depth--;
        }

        /// <summary>The result is valid until the next message.</summary>
        internal ReadOnlySpan<byte> Encode(IMessage message)
        {
            Clear();
            (message ?? throw new ArgumentNullException(nameof(message))).Write(this);
            return Written;
        }

        internal void Clear() => (_size, _depth) = (0, 0);

        private Span<byte> Extend(int count)
        {
            if (_size + count > _buffer.Length)
            {
                Array.Resize(ref _buffer, 2 * (_size + count));
            }
            _size += count;
            return _buffer.AsSpan(_size - count, count);
        }
    }
}
