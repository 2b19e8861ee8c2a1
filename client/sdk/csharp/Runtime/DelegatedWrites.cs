#nullable enable

using System;
using System.Collections.Generic;
using Evershard.Authority;
using Evershard.Protobuf;

namespace Evershard
{
    /// <summary>Each entity's latest update, until it is sent. It is written as a <see cref="WriteDelegated"/>, and makes no garbage.</summary>
    internal sealed class DelegatedWrites : IMessage
    {
        /// <summary>The most that an unreliable call holds.</summary>
        private const int MaxCallBytes = 1000;

        /// <summary>An update's tag and length.</summary>
        private const int FramingBytes = 3;

        /// <summary>The first <see cref="_count"/> wait, and the others are kept for their buffers.</summary>
        private readonly List<(ulong Entity, Writer Update)> _updates = new();
        private Writer _next = new();
        private int _count;

        public MessageType Type => MessageType.Of<WriteDelegated>();

        public bool IsEmpty => _count == 0;

        public void Begin(Grant grant)
        {
            _next.Clear();
            _next.WriteTag(1 << 3).WriteUInt64(grant.Entity);
            _next.WriteTag((2 << 3) | 5).WriteFixed32(grant.Term);
        }

        public void Add(IMessage value)
        {
            var start = _next.WriteTag((3 << 3) | 2).BeginNested();
            _next.WriteTag((1 << 3) | 2).WriteString(value.Type.ShortName);
            _next.WriteTag((2 << 3) | 2).WriteMessage(value);
            _next.EndNested(start);
        }

        public void End(Grant grant)
        {
            if (_next.Written.Length + FramingBytes > MaxCallBytes)
            {
                throw new ArgumentException($"the update of entity {grant.Entity} has {_next.Written.Length + FramingBytes} bytes; the limit is {MaxCallBytes}");
            }
            var index = 0;
            while (index < _count && _updates[index].Entity != grant.Entity)
            {
                index++;
            }
            _count = Math.Max(_count, index + 1);
            if (index == _updates.Count)
            {
                _updates.Add((0, new Writer()));
            }
            (_updates[index], _next) = ((grant.Entity, _next), _updates[index].Update);
        }

        public void Clear() => _count = 0;

        /// <summary>Takes as many updates as fit in a call.</summary>
        public void Write(Writer writer)
        {
            while (_count > 0 && writer.Written.Length + FramingBytes + _updates[_count - 1].Update.Written.Length <= MaxCallBytes)
            {
                writer.WriteTag((1 << 3) | 2).WriteBytes(_updates[--_count].Update.Written);
            }
        }

        public void Read(ref Reader reader, bool merge) => throw new NotSupportedException();
    }
}
